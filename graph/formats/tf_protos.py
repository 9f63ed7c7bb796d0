"""TensorFlow's messages without TensorFlow. TensorBoard ships them, at a path that only this module knows."""

from tensorboard.compat.proto.config_pb2 import RunMetadata
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.function_pb2 import FunctionDef
from tensorboard.compat.proto.graph_pb2 import GraphDef
from tensorboard.compat.proto.meta_graph_pb2 import MetaGraphDef
from tensorboard.compat.proto.tensor_pb2 import TensorProto
from tensorboard.compat.proto.types_pb2 import DataType

__all__ = ["DataType", "Event", "FunctionDef", "GraphDef", "MetaGraphDef", "RunMetadata", "TensorProto"]
