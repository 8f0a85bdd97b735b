"""Writes `expected.csv`: what PyTorch makes of a clip. Run it in this folder."""

import csv
import wave
from pathlib import Path

import torch

CASES = [(16, 8, "sqrt-hann"), (12, 3, "hann"), (15, 4, "hann"), (8, 8, "none"), (7, 11, "none")]
SAMPLES = 64


def clip() -> torch.Tensor:
    """Seeded noise, which `clip.wav` holds too."""
    codes = torch.randint(-(2**15), 2**15, [SAMPLES], generator=torch.Generator().manual_seed(0), dtype=torch.int16)
    with wave.open("clip.wav", "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes(codes.numpy().tobytes())
    return codes.double() / 2**15


def text(values: torch.Tensor) -> str:
    return " ".join(f"{value:.15g}" for value in values.flatten().tolist())


def row(samples: torch.Tensor, frame: int, hop: int, name: str) -> list[object]:
    hann = torch.hann_window(frame, periodic=True, dtype=torch.float64)
    window = {"hann": hann, "sqrt-hann": hann.sqrt(), "none": torch.ones_like(hann)}[name]
    spectra = torch.stft(samples, frame, hop, window=window, center=False, return_complex=True)
    parts = torch.view_as_real(spectra)
    sound = ""
    if hop <= frame:
        # No sound has these spectra. `center=True` drops the first half frame, where a Hann window has no inverse.
        bent = torch.view_as_complex((parts * parts.abs() + 0.25).contiguous())
        sound = text(torch.istft(bent, frame, hop, window=window, center=True))
    return [frame, hop, name, text(parts.transpose(0, 1)), text(spectra.abs().T), sound]


if __name__ == "__main__":
    with Path("expected.csv").open("w", newline="") as output:
        rows = csv.writer(output, lineterminator="\n")
        rows.writerow(["frame", "hop", "window", "complex", "magnitude", "sound"])
        rows.writerows(row(clip(), *case) for case in CASES)
