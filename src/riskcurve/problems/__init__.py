"""What makes data: problems, spectra and feature maps."""
