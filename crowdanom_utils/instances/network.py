"""Saving notebook 05's attention U-Nets, and running them again without the notebook."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional

from crowdanom_utils.errors import CrowdanomError
from crowdanom_utils.files import written_whole
from crowdanom_utils.imaging.arrays import Floats, Pixels
from crowdanom_utils.instances.footage import SIDE

PLAIN_WIDTHS = (8, 16, 32, 64)
IMPROVED_WIDTHS = (16, 24, 32, 48)
IMPROVED_CHANNELS, EASTWARD = 7, 2
ROWS = np.repeat(np.linspace(-0.5, 0.5, SIDE, dtype=np.float32)[:, None], SIDE, axis=1)
FRAMES_IN_BATCH = 4


class Block(nn.Module):
    """Two 3x3 convolutions. In a residual block the second learns only a correction to the first."""

    def __init__(self, inputs: int, outputs: int, *, residual: bool) -> None:
        super().__init__()
        self.first = nn.Sequential(*_normalised_convolution(inputs, outputs), nn.ReLU(inplace=True))
        self.second = nn.Sequential(*_normalised_convolution(outputs, outputs))
        self.residual = residual

    def forward(self, maps: Tensor) -> Tensor:
        maps = self.first(maps)
        return torch.relu(self.second(maps) + maps if self.residual else self.second(maps))


class AttentionGate(nn.Module):
    """α x, with α = sigmoid(ψ relu(Wx x + Wg g)): what the coarser map g lets through of the skipped x."""

    def __init__(self, skip_width: int, coarse_width: int) -> None:
        super().__init__()
        self.from_skip = nn.Conv2d(skip_width, skip_width, 2, stride=2, bias=False)
        self.from_coarse = nn.Conv2d(coarse_width, skip_width, 1)
        self.psi = nn.Conv2d(skip_width, 1, 1)

    def forward(self, skip: Tensor, coarse: Tensor) -> Tensor:
        alpha = torch.sigmoid(self.psi(torch.relu(self.from_skip(skip) + self.from_coarse(coarse))))
        return skip * functional.interpolate(alpha, scale_factor=2, mode="bilinear")


class AttentionUNet(nn.Module):
    """Maps (batch, channels, height, width), with sides that 16 divides, to one logit for each pixel.

    The plain network sees the frame alone. The improved one also sees motion, has residual blocks,
    and halves the picture in its first layer, which makes it cheaper although it is wider.
    """

    background: Tensor
    """The empty scene that the improved network compares frames with. It is saved with the weights."""

    def __init__(self, *, improved: bool = False) -> None:
        super().__init__()
        self.improved = improved
        self.register_buffer("background", torch.zeros(SIDE, SIDE, dtype=torch.uint8))
        widths = IMPROVED_WIDTHS if improved else PLAIN_WIDTHS
        self.stem = nn.Sequential()
        if improved:
            halve = nn.Conv2d(IMPROVED_CHANNELS, widths[0], 4, stride=2, padding=1, bias=False)
            self.stem.extend([halve, nn.BatchNorm2d(widths[0]), nn.ReLU(inplace=True)])
        inputs = (widths[0] if improved else 1, *widths[:-1])
        self.down = nn.ModuleList(Block(i, o, residual=improved) for i, o in zip(inputs, widths, strict=True))
        levels = list(zip(widths[-2::-1], widths[:0:-1], strict=True))
        self.gates = nn.ModuleList(AttentionGate(fine, coarse) for fine, coarse in levels)
        self.narrow = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in levels)
        self.up = nn.ModuleList(Block(2 * fine, fine, residual=improved) for fine, _ in levels)
        self.head = nn.Conv2d(widths[0], 1, 1)

    def forward(self, inputs: Tensor) -> Tensor:
        maps = self.stem(inputs.contiguous(memory_format=torch.channels_last))
        skips = []
        for level, block in enumerate(self.down):
            maps = block(functional.max_pool2d(maps, 2) if level else maps)
            skips.append(maps)
        for gate, narrow, block, skip in zip(self.gates, self.narrow, self.up, skips[-2::-1], strict=True):
            enlarged = functional.interpolate(narrow(maps), scale_factor=2)
            maps = block(torch.cat([gate(skip, maps), enlarged], dim=1))
        logits = self.head(maps)
        return functional.interpolate(logits, scale_factor=2, mode="bilinear") if self.improved else logits

    @torch.inference_mode()
    def logits(self, frames: Sequence[Pixels], motion: Sequence[Floats]) -> Floats:
        """(frames, 128, 128), above 0 on anomalies. The improved network also judges each mirror image."""
        planes = np.stack([self._inputs(*pair) for pair in zip(frames, motion, strict=True)])
        answers = []
        for inputs in torch.from_numpy(planes).split(FRAMES_IN_BATCH):
            logits = self(inputs)
            if self.improved:
                mirrored = inputs.flip(-1)
                mirrored[:, EASTWARD] *= -1
                logits = (logits + self(mirrored).flip(-1)) / 2
            answers.append(logits[:, 0].numpy())
        return np.concatenate(answers)

    def _inputs(self, frame: Pixels, motion: Floats) -> Floats:
        gray = frame.astype(np.float32)
        if not self.improved:
            return gray[None] / 255
        east, south, change = motion.astype(np.float32)
        foreground, speed = (gray - self.background.numpy()) / 64, np.sqrt(east**2 + south**2)
        return np.stack([gray / 128 - 1, foreground, east, south, speed, 2 * np.sqrt(np.abs(change)), ROWS])

    @classmethod
    def load(cls, path: Path) -> "AttentionUNet":
        """Read what `save_network` wrote. The file holds numbers only, so nothing in it is run."""
        try:
            with safe_open(path, framework="pt") as file:
                network = cls(improved=(file.metadata() or {}).get("improved") == "True")
                network.load_state_dict({name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118
        except (OSError, SafetensorError, RuntimeError) as error:
            raise CrowdanomError(f"{path} is missing, damaged or not one of these U-Nets.") from error
        return network.to(memory_format=torch.channels_last).eval()  # type: ignore[call-overload]


def save_network(network: nn.Module, path: Path, *, background: Pixels, improved: bool) -> None:
    """Write a network's weights, and the empty scene that it belongs to, as safetensors."""
    weights = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
    with written_whole(path) as scratch:
        save_file(weights | {"background": torch.tensor(background)}, scratch, {"improved": str(improved)})


def _normalised_convolution(inputs: int, outputs: int) -> tuple[nn.Module, nn.Module]:
    return nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs)
