"""A pretrained image classifier: python image.py PHOTO...  Needs torch, timm and onnxscript."""

import sys

import timm
import torch
from PIL import Image

import tercet

model = timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True).eval()
prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
photos = torch.stack([prepare(Image.open(path).convert("RGB")) for path in sys.argv[1:]])
exported = torch.onnx.export(model, (photos,), input_names=["photos"], verbose=False)

with tercet.LocalParties() as parties:
    parties.owner.deploy(exported.model_proto.SerializeToString(), "resnet")
    (logits,) = parties.client().session("resnet").run(None, {"photos": photos})

classes = timm.data.ImageNetInfo()
for path, best in zip(sys.argv[1:], logits.argmax(1), strict=True):
    print(f"{path}: {classes.index_to_description(best)}")
