"""Tercet beside onnxruntime, SPU and CrypTen. `./dev bench` runs it."""
