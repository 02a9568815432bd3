"""Live streams, and ONNX files for devices without torch."""

import lazy_loader

# Lazy, so that the optional ONNX packages load only when a model is exported.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
