from .onnx_export import export_onnx as export_onnx
from .stream_decoder import Decision as Decision
from .stream_decoder import StreamingDecoder as StreamingDecoder
from .stream_denoiser import StreamingDenoiser as StreamingDenoiser
from .stream_detector import StreamingDetector as StreamingDetector
