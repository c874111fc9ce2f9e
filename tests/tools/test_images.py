"""`pte run` with images, classes and shapes."""

import json

import numpy as np
import pytest
from PIL import Image

from tests.builder import MethodBuilder, program_bytes

COLOUR = (255, 102, 0)


def identity(folder, *shapes, dtype="float32", dynamic=False):
    b = MethodBuilder()
    for shape in shapes:
        x = b.input(dtype, shape, dynamic=dynamic)
        b.output(b.call("aten::clone.out", x, None, out=b.tensor(dtype, shape, dynamic=dynamic)))
    (folder / "same.pte").write_bytes(program_bytes(b))


def seen(command, *arguments):
    result = command("run", "same.pte", *arguments, "-o", "out.npz")
    assert result.status == 0, result.err
    with np.load("out.npz") as arrays:
        return list(arrays.values())


def test_a_photo_is_cropped_to_its_middle_and_normalised(command, folder):
    identity(folder, (1, 3, 4, 4))
    photo = Image.new("RGB", (400, 40), "blue")
    photo.paste(COLOUR, (100, 0, 300, 40))
    photo.save("my photo.PNG")
    expected = [(1 - 0.485) / 0.229, (0.4 - 0.456) / 0.224, -0.406 / 0.225]
    np.testing.assert_allclose(seen(command, "my photo.PNG")[0][0].T, np.broadcast_to(expected, (4, 4, 3)), rtol=1e-6)
    np.testing.assert_allclose(seen(command, "my photo.PNG", "--mean", "0", "--std", "1")[0][0, :, 0, 0], [1, 0.4, 0])


def test_bytes_go_channels_last_as_they_are(command, folder):
    identity(folder, (1, 5, 4, 3), dtype="uint8")
    Image.new("RGB", (8, 10), COLOUR).save("photo.bmp")
    assert (seen(command, "photo.bmp")[0] == COLOUR).all()


def test_a_cameras_rotation_is_applied(command, folder):
    identity(folder, (1, 1, 2, 2), dtype="uint8")
    exif = Image.Exif()
    exif[0x0112] = 6  # A quarter turn clockwise.
    Image.fromarray(np.uint8([[1, 2], [3, 4]])).save("photo.png", exif=exif)
    assert seen(command, "photo.png")[0].tolist() == [[[[3, 1], [4, 2]]]]


@pytest.mark.parametrize(
    ("image", "grey"),
    [
        (Image.new("I;16", (2, 2), 0x8000), 128),
        (Image.new("RGBA", (2, 2), (0, 0, 0, 0)), 255),
        (Image.new("CMYK", (2, 2), (0, 0, 0, 255)), 0),
        (Image.new("1", (2, 2), 1), 255),
    ],
)
def test_other_kinds_of_pixel(command, folder, image, grey):
    identity(folder, (2, 2), dtype="uint8")
    image.save("photo.tiff")
    assert seen(command, "photo.tiff")[0].tolist() == [[grey] * 2] * 2


def test_what_is_no_image_or_takes_none_is_explained(command, folder):
    identity(folder, (1, 3, 4, 4))
    (folder / "text.jpg").write_text("hello")
    command("run", "same.pte", "text.jpg").assert_fails("InvalidArgument", "cannot use text.jpg")
    command("run", "same.pte", "absent.jpg").assert_fails("AccessFailed", "cannot read absent.jpg")
    identity(folder, (1, 8, 4, 4))
    command("run", "same.pte", "text.jpg").assert_fails("InvalidArgument", "1 or 3 channels")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("labels.txt", "\ufeffcat\r\ndog\r\n\x1b[2J\r\n\r\n"),
        ("labels.json", json.dumps(["cat", "dog", "\x1b[2J"])),
        ("config.json", json.dumps({"id2label": {"1": "dog", "0": "cat", "2": "\x1b[2J"}})),
    ],
)
def test_top_classes_have_their_labels(command, folder, name, text):
    identity(folder, (1, 3))
    (folder / name).write_bytes(text.encode())
    logits = json.dumps([np.log([2, 5, 3]).tolist()])
    expected = " 50.0%  1     dog\n 30.0%  2     \\x1b[2J\n"
    assert command("run", "same.pte", logits, "--top", "2", "--labels", name).out == expected
    assert command("run", "same.pte", "[[0.2,0.5,0.3]]", "--top", "2", "--labels", name).out == expected


def test_labels_must_be_as_many_as_the_classes(command, folder):
    identity(folder, (1, 3))
    (folder / "labels.txt").write_text("cat\ndog\n")
    command("run", "same.pte", "--random", "--labels", "labels.txt").assert_fails("InvalidArgument", "2 labels")


@pytest.mark.parametrize(("name", "text"), [("labels.txt", ""), ("labels.txt", "\n \n"), ("labels.json", "[]")])
def test_a_file_with_no_labels_is_refused(command, folder, name, text):
    identity(folder, (1, 3))
    (folder / name).write_text(text)
    command("run", "same.pte", "--random", "--labels", name).assert_fails("InvalidArgument", f"{name} has no labels")


@pytest.mark.parametrize(
    ("arguments", "shapes"),
    [
        (["--shape", "1,5"], [(1, 5), (1, 5), (9,)]),
        (["--shape", "1x5", "--shape", "[1, 2]", "--shape", "3"], [(1, 5), (1, 2), (3,)]),
        (["--shape", "2=4"], [(1, 8), (1, 8), (4,)]),
    ],
)
def test_shapes_go_to_the_dynamic_inputs(command, folder, arguments, shapes):
    identity(folder, (1, 8), (1, 8), (9,), dynamic=True)
    assert [array.shape for array in seen(command, "--random", *arguments)] == shapes


def test_a_shape_that_does_not_fit_is_refused(command, folder):
    identity(folder, (1, 8), dynamic=True)
    command("run", "same.pte", "--random", "--shape", "1,9").assert_fails("InvalidArgument", "up to [1, 8]")
    command("run", "add.pte", "--random", "--shape", "2,2").assert_fails("InvalidArgument", "forward has none")
    command("bench", "same.pte", "--shape", "big").assert_fails("InvalidArgument", "expected sizes", status=2)
