"""The libraries that detc is timed beside. Each runs in a process of its own: see worker.py."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Peer:
    module: str  # In this package, with a class `Library`.
    devices: tuple[str, ...]
    deterministic: bool = False  # Whether it is asked to repeat its bits from run to run.
    replayed: bool = False  # Whether it records its launches in a CUDA graph.


# In the order of timing. The slowest come last, where running out of time costs least.
PEERS = {
    "pytorch": Peer("pytorch", ("cuda",)),
    "pytorch-graph": Peer("pytorch", ("cuda",), replayed=True),
    "cublas": Peer("cublas", ("cuda",), deterministic=True),
    "onnxruntime": Peer("onnx_runtime", ("cpu",)),
    "openvino": Peer("open_vino", ("cpu",)),
    "xla": Peer("xla", ("cpu", "cuda")),
    "pytorch-det": Peer("pytorch", ("cpu", "cuda"), deterministic=True),
    "xla-det": Peer("xla", ("cuda",), deterministic=True),
}


def peers_on(device: str) -> list[str]:
    return [name for name, peer in PEERS.items() if device in peer.devices]
