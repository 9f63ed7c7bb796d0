"""The data in event files: scalars, histograms, images and audio, read as a writer appends them."""

from .runs import LogFolder, Run
from .series import Audio, Histograms, Images, Scalars

__all__ = ["Audio", "Histograms", "Images", "LogFolder", "Run", "Scalars"]
