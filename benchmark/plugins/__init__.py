"""Finding samplers and backbones, their versions, and naming them in errors."""
