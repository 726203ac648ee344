"""The layer methods. Each is named here, and imported only when a model needs it."""

METHODS = {
    "default": ("default", "Default"),
    "rnn-gs": ("renet", "Rnn"),
    "cnn-gs": ("cnn", "Cnn"),
    "fcn-gs": ("areas", "Areas"),
    "lf-unet": ("areas", "Areas"),
}
