const LINE_COLOURS = ["#ff5d5d", "#ffa63d", "#f4e04d", "#5fe07a", "#3fd6e0", "#7f9cff", "#d98bff", "#ff7ac2"];
const lineColour = (k) => LINE_COLOURS[k % LINE_COLOURS.length];
const MEMBRANE_KINDS = [["none", [205, 213, 221]], ["attached", [255, 176, 0]], ["floating", [230, 60, 200]]];

class BscanView {
  constructor(canvas, data) {
    Object.assign(this, { canvas, data, pictures: new Map() });
    this.lines = unpack(data.lines);
    this.deviceLines = data.deviceLines && unpack(data.deviceLines);
    let [top, bottom] = [Infinity, -Infinity];
    for (const row of this.lines.values) {
      if (row < top) top = row;
      if (row > bottom) bottom = row;
    }
    const margin = 0.25 * (bottom - top) + 20;
    this.retinaRows = top <= bottom
      ? [Math.max(top - margin, 0), Math.min(bottom + margin, data.height)]
      : [0, data.height];
  }

  boundary(index, k) {
    return slice(this.lines, index * this.data.lines.names.length + k, this.data.width);
  }

  picture(url) {
    if (!this.pictures.has(url)) {
      const image = Object.assign(new Image(), { src: url });
      this.pictures.set(url, image.decode().then(() => image));
    }
    return this.pictures.get(url);
  }

  async draw(index, shown) {
    const { canvas, data } = this;
    const request = (this.latest = {});
    const fluidUrl = shown.fluid && data.fluid[index];
    const [image, fluid] = await Promise.all([this.picture(data.bscans[index]), fluidUrl && this.picture(fluidUrl)]);
    if (request !== this.latest) return;

    const [width, height] = [canvas.clientWidth, canvas.clientHeight];
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    const [top, bottom] = shown.fit ? this.retinaRows : [0, data.height];
    const [xScale, yScale] = [width / data.width, height / (bottom - top)];
    const frame = [0, -top * yScale, width, data.height * yScale];
    pen.drawImage(image, ...frame);
    pen.globalAlpha = 0.5;
    if (fluid) pen.drawImage(fluid, ...frame);
    pen.globalAlpha = 1;

    const stroke = (line, colour) => {
      pen.strokeStyle = colour;
      for (const trusted of [true, false]) {
        pen.setLineDash(trusted ? [] : [2, 4]);
        pen.stroke(new Path2D(pathData(line, trusted, (x) => (x + 0.5) * xScale, (y) => (y + 0.5 - top) * yScale)));
      }
    };
    pen.lineWidth = 1.3;
    if (shown.boundaries) data.lines.names.forEach((_, k) => stroke(this.boundary(index, k), lineColour(k)));
    if (shown.device) {
      const count = data.deviceLines.names.length;
      for (let k = 0; k < count; k++) stroke(slice(this.deviceLines, index * count + k, data.width), "#fff");
    }
    if (shown.erm) {
      this.boundary(index, 0).values.forEach((row, x) => {
        const kind = Number(data.erm[index][x]);
        if (kind !== 1 && kind !== 2) return;
        pen.fillStyle = `rgb(${MEMBRANE_KINDS[kind][1]})`;
        pen.fillRect(x * xScale, Math.max((row - top) * yScale - 26, 0), xScale + 0.5, 4);
      });
    }
    if (data.lateralUm && data.unit !== "px") {
      drawScaleBar(pen, height, (200 / data.lateralUm) * xScale, (200 / data.scale) * yScale);
    }
    canvas.dataset.drawn = index;
  }
}

function drawScaleBar(pen, height, across, up) {
  Object.assign(pen, { strokeStyle: "#fff", fillStyle: "#fff", font: "11px system-ui, sans-serif" });
  pen.setLineDash([]);
  pen.stroke(new Path2D(`M14 ${height - 14 - up}v${up}h${across}`));
  pen.fillText("200 µm", 20, height - 20);
}
