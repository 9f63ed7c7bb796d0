"""Files that look like models but hold no graph that can be read safely, and what to use in their place."""

from __future__ import annotations

import re

from ..errors import ReadError

FROM_TORCH = "export the model with torch.export.save or torch.onnx.export, or pass the module to flowscope.draw"
FROM_TENSORFLOW = "use the .meta file, a SavedModel or a log directory"
_FROM_KERAS = "save the model as .keras, or write model.to_json() to a file"

_BY_CONTENT = (
    (rb"version https://git-lfs", "this is a Git LFS pointer, not the model; fetch the real file with `git lfs pull`"),
    (rb"\x89HDF\r\n", f"this is an HDF5 file of Keras weights; {_FROM_KERAS}"),
    (rb"\x80[\x02-\x05]", f"this is a pickle, such as a PyTorch checkpoint, and is never unpickled; {FROM_TORCH}"),
    (rb"....\x00{4}\{\"", f"this is a safetensors file, which holds only weights; {FROM_TORCH}"),
    (rb"GGUF", f"this is a GGUF file, which holds only weights; {FROM_TORCH}"),
    (rb"\x93NUMPY", "this is a NumPy array, which holds no graph; export the model itself"),
    (rb"....TFL3", f"this is a TensorFlow Lite model; {FROM_TENSORFLOW} of the model that it was converted from"),
    (rb"model_checkpoint_path:", f"this only lists TensorFlow checkpoints; {FROM_TENSORFLOW}"),
)
_CHECKPOINT_NAME = re.compile(r".*\.(index|data-\d{5}-of-\d{5})")


def refuse_weights(head: bytes, name: str) -> None:
    for pattern, message in _BY_CONTENT:
        if re.match(pattern, head, re.DOTALL):
            raise ReadError(message)
    if _CHECKPOINT_NAME.fullmatch(name):
        raise ReadError(f"this is a TensorFlow checkpoint, which holds only weights; {FROM_TENSORFLOW}")
