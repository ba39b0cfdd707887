"""Sentiment of text: python sentiment.py TEXT...  Needs torch, transformers and onnxscript."""

import sys

import torch
import transformers

import tercet

NAME = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"

model = transformers.AutoModelForSequenceClassification.from_pretrained(NAME).eval()
tokenize = transformers.AutoTokenizer.from_pretrained(NAME)
# Parties see shapes, so padding also hides exactly how long each text is.
tokens = tokenize(sys.argv[1:], padding=True, pad_to_multiple_of=32, return_tensors="pt")
feed = {name: tokens[name] for name in ("input_ids", "attention_mask")}
exported = torch.onnx.export(model, (), kwargs=feed, verbose=False)

with tercet.LocalParties() as parties:
    parties.owner.deploy(exported.model_proto.SerializeToString(), "sentiment")
    (logits,) = parties.client().session("sentiment").run(None, feed)

for text, best in zip(sys.argv[1:], logits.argmax(1), strict=True):
    print(f"{model.config.id2label[best]}: {text}")
