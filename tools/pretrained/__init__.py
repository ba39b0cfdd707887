"""Pretrained models from Hugging Face, exported unedited and run through Tercet."""
