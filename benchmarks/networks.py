"""The benchmark models in PyTorch: a function per model, giving the module and its inputs."""

from functools import partial
from itertools import pairwise

import torch
import transformers
from catalog import PRODUCT_SIZES
from sklearn.datasets import load_sample_image
from torch import nn

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
SENTENCE = "The ferry leaves at dawn and reaches the island before the tide turns."


class FirstOutput(nn.Module):
    """A Hugging Face model, reduced to its logits or its last hidden state."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, *inputs):
        return self.model(*inputs)[0]


class NextToken(FirstOutput):
    """A Hugging Face decoder without a cache, reduced to its last token's logits."""

    def forward(self, tokens):
        return self.model(tokens, use_cache=False, logits_to_keep=1).logits


class LastStep(nn.Module):
    """A recurrent network that classifies a sequence by its last output."""

    def __init__(self, recurrence, classes):
        super().__init__()
        self.recurrence, self.head = recurrence, nn.Linear(recurrence.hidden_size, classes)

    def forward(self, sequence):
        return self.head(self.recurrence(sequence)[0][:, -1])


class UNet(nn.Module):
    """Gives class scores per pixel. It works at half the image's size and below, with a dilated middle."""

    def __init__(self, widths, classes):
        super().__init__()
        steps = list(pairwise(widths))
        self.stem = self.block(3, widths[0], stride=2)
        self.downs = nn.ModuleList(self.block(narrow, wide) for narrow, wide in steps)
        self.middle = self.block(widths[-1], widths[-1], dilation=2)
        self.ups = nn.ModuleList(nn.ConvTranspose2d(wide, narrow, 2, stride=2) for narrow, wide in steps[::-1])
        self.merges = nn.ModuleList(self.block(2 * narrow, narrow) for narrow, _ in steps[::-1])
        self.head = nn.Conv2d(widths[0], classes, 1)

    @staticmethod
    def block(inputs, outputs, stride=1, dilation=1):
        first = nn.Conv2d(inputs, outputs, 3, stride, padding=dilation, dilation=dilation)
        second = nn.Conv2d(outputs, outputs, 3, padding=dilation, dilation=dilation)
        return nn.Sequential(first, nn.GroupNorm(8, outputs), nn.ReLU(), second, nn.GroupNorm(8, outputs), nn.ReLU())

    def forward(self, image):
        features, skipped = self.stem(image), []
        for down in self.downs:
            skipped.append(features)
            # The XNNPACK exporter fails unless the stride is written out.
            features = down(nn.functional.max_pool2d(features, 2, stride=2))
        features = self.middle(features)
        for up, merge in zip(self.ups, self.merges):
            features = merge(torch.cat([up(features), skipped.pop()], dim=1))
        return nn.functional.interpolate(self.head(features), image.shape[2:], mode="bilinear")


class Detector(nn.Module):
    """Predicts boxes and classes on two grids, and keeps the 300 likeliest."""

    BINS, CLASSES = 16, 80

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(*(self.unit(*widths, stride=2) for widths in pairwise((3, 16, 32, 64))))
        self.down, self.merge = self.unit(64, 128, stride=2), self.unit(320, 64, stride=1)
        self.heads = nn.ModuleList(nn.Conv2d(width, 4 * self.BINS + self.CLASSES, 1) for width in (64, 256))

    @staticmethod
    def unit(inputs, outputs, stride):
        return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, 1), nn.BatchNorm2d(outputs), nn.SiLU())

    def forward(self, image):
        coarse = self.down(fine := self.stem(image))
        coarse = torch.cat([coarse, nn.functional.max_pool2d(coarse, 5, 1, 2)], 1)
        fine = self.merge(torch.cat([fine, nn.functional.interpolate(coarse, scale_factor=2.0)], 1))
        cells = torch.cat([head(grid).flatten(2) for head, grid in zip(self.heads, (fine, coarse))], 2)
        sides, classes = cells.split([4 * self.BINS, self.CLASSES], 1)
        bins = torch.arange(float(self.BINS)).view(-1, 1)
        boxes = (sides.view(1, 4, self.BINS, -1).softmax(2) * bins).sum(2).transpose(1, 2)
        scores, best = classes.sigmoid().max(1).values.topk(300)
        # Their mean, which does not depend on the order of two scores that round to a tie.
        return torch.cat([scores, boxes.gather(1, best[..., None].expand(-1, -1, 4)).mean(1)], 1)


class Segmenter(nn.Sequential):
    """From a camera's bytes to a class for each pixel, of which it gives the mean."""

    def __init__(self):
        super().__init__(
            *(nn.Conv2d(3, 32, 3, 2, 1), nn.GroupNorm(8, 32), nn.PReLU()),
            *(nn.Conv2d(32, 64, 3, 2, 1), nn.InstanceNorm2d(64), nn.LeakyReLU()),
            *(nn.ReflectionPad2d(2), nn.Conv2d(64, 64, 3, dilation=2), nn.Mish()),
            *(nn.ConvTranspose2d(64, 32, 2, 2), nn.ELU(), nn.Conv2d(32, 21, 1)),
        )

    def forward(self, pixels):
        logits = super().forward(pixels.permute(0, 3, 1, 2).float() / 255)
        logits = nn.functional.interpolate(logits, size=pixels.shape[1:3], mode="bilinear")
        return logits.argmax(1).float().mean().reshape(1)


class Residual(nn.Linear):
    def forward(self, features):
        return features + super().forward(features).relu() * 0.01


def flower(size=224):
    """The central square of scikit-learn's sample photograph, prepared as for ImageNet."""
    image = torch.tensor(load_sample_image("flower.jpg")) / 255
    side = image.shape[0]
    square = image.narrow(1, (image.shape[1] - side) // 2, side)
    normalized = (square - torch.tensor(IMAGENET_MEAN)) / torch.tensor(IMAGENET_STD)
    batch = normalized.movedim(2, 0).unsqueeze(0)
    resized = nn.functional.interpolate(batch, (size, size), mode="bilinear", antialias=True)
    return resized.clone(memory_format=torch.contiguous_format)


def fit_batch_norms(model, batch):
    """Random weights with the default statistics give activations that vanish; the batch's own keep them in range."""
    torch.optim.swa_utils.update_bn([batch], model)
    return model


def mlp():
    hidden = [nn.Linear(16, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU()]
    return nn.Sequential(*hidden, nn.Linear(64, 4)), (torch.randn(1, 16),)


def keyword():
    """A depthwise-separable CNN on 49 frames of 10 coefficients, as large as MLPerf Tiny's keyword spotter."""
    convolutions = [nn.Conv2d(1, 64, kernel_size=(10, 4), stride=2, padding=(5, 1))]
    for _ in range(4):
        convolutions += (nn.Conv2d(64, 64, kernel_size=3, padding=1, groups=64), nn.Conv2d(64, 64, kernel_size=1))
    units = [nn.Sequential(convolution, nn.BatchNorm2d(64), nn.ReLU()) for convolution in convolutions]
    # The XNNPACK exporter cannot fold a batch norm whose name starts with a digit.
    model = nn.Sequential()
    model.add_module("features", nn.Sequential(*units))
    model.add_module("head", nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 12)))
    return fit_batch_norms(model, torch.randn(8, 1, 49, 10)), (torch.randn(1, 1, 49, 10),)


def mobilenet_v2():
    settings = transformers.MobileNetV2Config(num_labels=1000, tf_padding=False)
    model, image = FirstOutput(transformers.MobileNetV2ForImageClassification(settings)), flower()
    return fit_batch_norms(model, torch.cat([image.flip(axes) for axes in ([], [2], [3])])), (image,)


def resnet50():
    return FirstOutput(transformers.ResNetForImageClassification.from_pretrained("microsoft/resnet-50")), (flower(),)


def minilm():
    repository = "sentence-transformers/all-MiniLM-L6-v2"
    tokenize = transformers.AutoTokenizer.from_pretrained(repository)
    text = " ".join([SENTENCE] * 7)
    batch = tokenize([text], max_length=128, padding="max_length", return_tensors="pt")
    return FirstOutput(transformers.BertModel.from_pretrained(repository)), (
        batch["input_ids"],
        batch["attention_mask"],
    )


def dinov2():
    model = transformers.Dinov2Model.from_pretrained("facebook/dinov2-small")
    # The checkpoint's positions are for a larger image. Resizing them here keeps that out of every call.
    tokens = torch.empty(1, 1 + (224 // model.config.patch_size) ** 2, model.config.hidden_size)
    embeddings = model.embeddings
    embeddings.position_embeddings = nn.Parameter(embeddings.interpolate_pos_encoding(tokens, 224, 224))
    return FirstOutput(model), (flower(),)


def whisper():
    """The encoder of whisper-tiny, on ten seconds of a rising tone in noise."""
    repository, seconds, rate = "openai/whisper-tiny", 10, 16_000
    time = torch.arange(seconds * rate) / rate
    sound = 0.3 * torch.sin(2 * torch.pi * (200 + 100 * time) * time) + 0.02 * torch.randn_like(time)
    extract = transformers.WhisperFeatureExtractor.from_pretrained(repository)
    spectrogram = extract(sound.numpy(), sampling_rate=rate, max_length=len(sound), return_tensors="pt").input_features
    encoder = transformers.WhisperModel.from_pretrained(repository, dtype=torch.float32).encoder
    # The checkpoint has positions for thirty seconds, and refuses any other length.
    encoder.config.max_source_positions = positions = spectrogram.shape[2] // 2
    encoder.embed_positions = nn.Embedding.from_pretrained(encoder.embed_positions.weight[:positions].clone())
    return FirstOutput(encoder), (spectrogram.contiguous(),)


def distilgpt2():
    repository = "distilbert/distilgpt2"
    tokens = transformers.AutoTokenizer.from_pretrained(repository).encode(" ".join([SENTENCE] * 7))
    return NextToken(transformers.GPT2LMHeadModel.from_pretrained(repository)), (torch.tensor([tokens[:64]]),)


def unet():
    return UNet(widths=(32, 64, 128, 256), classes=8), (flower(),)


def lstm():
    return LastStep(nn.LSTM(80, 256, num_layers=2, batch_first=True), classes=32), (torch.randn(1, 32, 80),)


def detector():
    return fit_batch_norms(Detector(), flower(640)), (flower(640),)


def segmenter():
    return Segmenter(), (torch.randint(0, 256, (1, 512, 512, 3), dtype=torch.uint8),)


def volume():
    stages = nn.Conv3d(1, 16, 3, padding=1), nn.ReLU(), nn.MaxPool3d(2), nn.Conv3d(16, 32, 3, padding=1), nn.ReLU()
    head = nn.Conv3d(32, 4, 1), nn.Upsample(scale_factor=2, mode="trilinear")
    return nn.Sequential(*stages, *head), (torch.randn(1, 1, 32, 64, 64),)


def wide():
    blocks = (nn.Sequential(nn.Linear(1024, 4096), nn.GELU(), nn.Linear(4096, 1024)) for _ in range(2))
    return nn.Sequential(*blocks), (torch.randn(1, 4, 1024),)


def product():
    rows, depth, columns = PRODUCT_SIZES
    return nn.Linear(depth, columns, bias=False), (torch.randn(rows, depth),)


def layers(count, width=32):
    return nn.Sequential(*(Residual(width, width) for _ in range(count))), (torch.randn(1, width),)


layers30, layers300 = partial(layers, 30), partial(layers, 300)


def single_layer(layer):
    kind = nn.ConvTranspose2d if layer.is_transposed else nn.Conv2d
    options = {"stride": layer.stride, "dilation": layer.dilation, "groups": layer.groups}
    convolution = kind(
        layer.inputs, layer.outputs, layer.window, padding=(layer.window - 1) // 2 * layer.dilation, **options
    )
    return nn.Sequential(convolution, nn.ReLU()), (torch.randn(1, layer.inputs, layer.size, layer.size),)
