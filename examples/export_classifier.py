"""Export a pretrained image classifier from Hugging Face, as classifier.pte and labels.txt in the current folder."""

import argparse
from pathlib import Path

import torch
from executorch.exir import to_edge_transform_and_lower
from transformers import AutoModelForImageClassification


class Logits(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, pixels):
        return self.model(pixels).logits


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", nargs="?", default="microsoft/resnet-50", help="default: microsoft/resnet-50")
    model = AutoModelForImageClassification.from_pretrained(parser.parse_args().name)

    exported = torch.export.export(Logits(model).eval(), (torch.zeros(1, 3, 224, 224),))
    Path("classifier.pte").write_bytes(to_edge_transform_and_lower(exported).to_executorch().buffer)
    labels = model.config.id2label
    Path("labels.txt").write_text("".join(f"{labels[index]}\n" for index in range(len(labels))), "utf-8")
    print("Wrote classifier.pte and labels.txt")


if __name__ == "__main__":
    main()
