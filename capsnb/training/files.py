"""Users' models in files. No code from a file is ever run."""

from pathlib import Path

from capsnb.exported import LiteModel, OnnxModel, SavedModel
from capsnb.runtime.errors import InputError
from capsnb.training.own import UsersModel

_OTHER_FORMATS = {
    (
        ".pt",
        ".pth",
        ".ckpt",
        ".safetensors",
    ): "a PyTorch file, which needs its code. Load it in Python, and pass the module in `models`",
    (".pkl", ".pickle", ".joblib"): "a pickle, which could run code. Load it in Python, and pass a function",
    (".weights.h5",): "only weights. Save the whole model with model.save('NAME.keras')",
}
_ENDINGS = (".keras", ".h5", ".hdf5", ".onnx", ".tflite", ".pb", *(end for ends in _OTHER_FORMATS for end in ends))


def is_model_file(entry: str) -> bool:
    entry = entry.strip()
    return entry.lower().endswith((*_ENDINGS, "/")) or Path(entry, "saved_model.pb").expanduser().is_file()


def open_model(path: str | Path) -> UsersModel:
    """A Keras model, or else a function from images to scores."""
    path = Path(path).expanduser()
    for endings, what in _OTHER_FORMATS.items():
        if path.name.lower().endswith(endings):
            raise InputError(f"{path} is {what}.")
    if not path.exists():
        raise InputError(f"There is no model file at {path}. Check the path.")
    if path.is_dir() or path.suffix == ".pb":
        return SavedModel(path if path.is_dir() else path.parent)
    if runtime := {".onnx": OnnxModel, ".tflite": LiteModel}.get(path.suffix.lower()):
        return runtime(path)
    from capsnb.nets import load_model

    return load_model(path)
