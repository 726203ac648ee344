const data = JSON.parse(byId("data").textContent);
const view = new BscanView(byId("bscan"), data);
const [slider, layer] = [byId("slider"), byId("layer")];
const isOn = (id) => byId(id)?.checked;

function thicknessAlong(index) {
  const [top, bottom] = data.layers[layer.value].map((k) => view.boundary(index, k));
  return {
    values: top.values.map((row, x) => (bottom.values[x] - row) * data.scale),
    trusted: top.trusted.map((trusted, x) => trusted && bottom.trusted[x]),
  };
}

function showBscan() {
  const index = slider.valueAsNumber;
  byId("position").textContent = data.bscans.length > 1 ? `${index + 1} of ${data.bscans.length}` : "";
  view.draw(index, {
    boundaries: isOn("show-boundaries"),
    fluid: isOn("show-fluid"),
    erm: isOn("show-erm"),
    device: isOn("show-device"),
    fit: isOn("fit-retina"),
  });
  if (byId("grid")) drawGrid(data, layer.value, index);
  if (byId("profile") && layer.value) {
    const end = data.lateralUm ? `${((data.width * data.lateralUm) / 1000).toFixed(1)} mm` : `${data.width} px`;
    drawProfile(byId("profile"), thicknessAlong(index), ["0", end]);
  }
}

function showLayer() {
  if (data.enFace && layer.value) drawMap(data.enFace, layer.value);
  showBscan();
}

function goToNearestBscan(event) {
  const box = byId("grid").getBoundingClientRect();
  const x = ((2 * (event.clientX - box.left)) / box.width - 1) * data.enFace.half;
  const y = ((2 * (event.clientY - box.top)) / box.height - 1) * data.enFace.half;
  const distances = data.enFace.lines.map(([[x0, y0], [x1, y1]]) =>
    Math.abs((x1 - x0) * (y - y0) - (y1 - y0) * (x - x0)) / Math.hypot(x1 - x0, y1 - y0));
  slider.value = distances.indexOf(Math.min(...distances));
  showBscan();
}

function addLegendEntry(name, border) {
  const entry = Object.assign(document.createElement("span"), { textContent: name });
  entry.style.setProperty("--line", border);
  byId("legend").append(entry);
}

data.lines.names.forEach((name, k) => addLegendEntry(name, `3px solid ${lineColour(k)}`));
addLegendEntry("doubtful", "3px dotted #7b8794");
if (data.erm?.some((classes) => /[12]/.test(classes))) {
  for (const [name, colour] of MEMBRANE_KINDS.slice(1)) {
    addLegendEntry(`${name} membrane (experimental)`, `5px solid rgb(${colour})`);
  }
}
if (data.rnflProfile) {
  const sides = Object.values(data.grid.circleSides);
  drawProfile(byId("rnfl"), unpack(data.rnflProfile), [...sides, sides[0]]);
  layer.value = "RNFL";
}
slider.value = data.first;
slider.oninput = onresize = showBscan;
layer.onchange = showLayer;
for (const box of document.querySelectorAll(".switches input")) box.onchange = showBscan;
if (data.enFace) byId("grid").onclick = goToNearestBscan;
onkeydown = (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!step || event.target === slider || event.target === layer) return;
  slider.valueAsNumber += step;
  showBscan();
};
showLayer();
