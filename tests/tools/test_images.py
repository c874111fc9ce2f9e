"""`pte run` with images, classes and shapes."""

import json
import struct
from pathlib import Path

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
        (Image.new("I;16B", (2, 2), 0x8080), 128),
        (Image.new("F", (2, 2), 0.2), 51),
        (Image.new("LA", (2, 2), (0, 51)), 204),
        (Image.new("YCbCr", (2, 2), (77, 128, 128)), 77),
        (Image.new("LAB", (2, 2), (255, 128, 128)), 255),
    ],
)
def test_other_kinds_of_pixel(command, folder, image, grey):
    identity(folder, (2, 2), dtype="uint8")
    # Before version 13, Pillow reads YCbCr only if it is compressed.
    must_compress = image.mode == "YCbCr" and int(Image.__version__.split(".")[0]) < 13
    image.save("photo.tiff", compression="tiff_lzw" if must_compress else None)
    assert seen(command, "photo.tiff")[0].tolist() == [[grey] * 2] * 2


def write_tiff(samples, bits=None, photometric=1):
    """One row of four samples. Pillow writes few of the kinds that it reads."""
    tags = {256: 4, 257: 1, 258: bits or samples.itemsize * 8, 259: 1, 262: photometric, 273: 8, 277: 1, 278: 1}
    tags |= {279: samples.nbytes, 339: "uif".index(samples.dtype.kind) + 1}
    body = samples.astype(samples.dtype.newbyteorder("<")).tobytes()
    entries = b"".join(struct.pack("<HHIH2x", tag, 3, 1, value) for tag, value in tags.items())
    head = struct.pack("<2sHI", b"II", 42, 8 + len(body))
    Path("scan.tif").write_bytes(head + body + struct.pack("<H", len(tags)) + entries + bytes(4))


@pytest.mark.parametrize(
    ("samples", "tags", "levels"),
    [
        (np.float32([0, 0.2, 0.6, 1]), {}, None),
        (np.float32([1, 0.8, 0.4, 0]), {"photometric": 0}, None),
        (np.uint16([0, 13107, 39321, 65535]), {}, None),
        (np.uint16([65535, 52428, 26214, 0]), {"photometric": 0}, None),
        (np.uint8([0x00, 0x03, 0x33, 0x99, 0x9F, 0xFF]), {"bits": 12}, None),
        (np.float32([-np.inf, 51, 153, 300]), {}, "0,255"),
        (np.uint16([0, 200, 600, 1000]), {}, "0,1000"),
        (np.int32([0, 51, 153, 255]), {}, "0,255"),
        (np.uint32([0, 8e8, 24e8, 40e8]), {}, "0,4e9"),
        (np.int16([-1000, -600, 200, 1000]), {}, "-1000,1000"),
        (np.int8([-100, -60, 20, 100]), {}, "-100,100"),
    ],
)
def test_wide_samples_go_from_black_to_white(command, folder, samples, tags, levels):
    write_tiff(samples, **tags)
    arguments = ["scan.tif", *(["--levels", levels] if levels else [])]
    identity(folder, (1, 1, 1, 4), dtype="uint8")
    assert seen(command, *arguments)[0].ravel().tolist() == [0, 51, 153, 255]
    identity(folder, (1, 3, 1, 4))
    (colours,) = seen(command, *arguments, "--mean", "0", "--std", "1")
    np.testing.assert_allclose(colours[0, :, 0], [[0, 0.2, 0.6, 1]] * 3, atol=1e-6)


@pytest.mark.parametrize(
    ("samples", "words"),
    [
        (np.float32([0, 1, 2, 255]), "run from 0 to 255"),
        (np.float32([-1, 0, 0, 1]), "run from -1 to 1"),
        (np.int32([3, 4, 5, 200]), "--levels BLACK,WHITE"),
        (np.uint32([0, 0, 0, 4e9]), "run from 0 to 4e+09"),
        (np.int16([-1000, 0, 0, 3000]), "run from -1000 to 3000"),
        (np.float32([0, 0, np.nan, 1]), "NaN"),
    ],
)
def test_samples_with_no_usual_white_are_not_guessed_at(command, folder, samples, words):
    identity(folder, (1, 1, 1, 4))
    write_tiff(samples)
    command("run", "same.pte", "scan.tif").assert_fails("InvalidArgument", words)


@pytest.mark.parametrize("levels", ["255", "7,7", "0,1,2", "0,inf"])
def test_levels_are_two_different_numbers(command, levels):
    command("run", "add.pte", "--levels", levels).assert_fails("InvalidArgument", "--levels: expected", status=2)


def test_floats_keep_all_sixteen_bits(command, folder):
    identity(folder, (1, 1, 1, 2))
    Image.fromarray(np.uint16([[100, 7]])).save("scan.png", transparency=7)
    np.testing.assert_allclose(seen(command, "scan.png")[0].ravel(), [100 / 65535, 1], rtol=1e-6)
    (folder / "scan.pgm").write_bytes(b"P5 2 1 1000 " + np.array([200, 1000], ">u2").tobytes())
    np.testing.assert_allclose(seen(command, "scan.pgm")[0].ravel(), [0.2, 1], rtol=1e-6)


@pytest.mark.parametrize(
    ("size", "rows", "columns"),
    [((80, 40), (1, 5), (0, 8)), ((1, 2), (0, 6), (2, 5)), ((4, 3), (0, 6), (0, 8)), ((900, 1), (2, 3), (0, 8))],
)
def test_a_letterboxed_photo_lies_between_grey_bars(command, folder, size, rows, columns):
    identity(folder, (1, 6, 8, 3), dtype="uint8")
    Image.new("RGB", size, COLOUR).save("photo.png")
    expected = np.full((6, 8, 3), 114)
    expected[slice(*rows), slice(*columns)] = COLOUR
    np.testing.assert_array_equal(seen(command, "photo.png", "--letterbox")[0][0], expected)


def test_letterboxing_keeps_the_edges_and_normalises_the_bars(command, folder):
    identity(folder, (1, 1, 3, 4))
    Image.fromarray(np.float32([[1, 0, 0, 0.5]])).save("photo.tiff")
    (pixels,) = seen(command, "photo.tiff", "--letterbox", "--mean", "0.5", "--std", "0.5")
    bar = [114 / 127.5 - 1] * 4
    np.testing.assert_allclose(pixels[0, 0], [bar, [1, -1, -1, 0], bar], atol=1e-6)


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
    ("document", "words"),
    [
        ({"1": "a", "2": "b", "3": "c"}, "class 0 has no label"),
        ({"id2label": {"0": "a", "1": "b", "5": "c"}}, "class 2 has no label"),
        (["a", None, "c"], "the label of class 1 must be text, got null"),
        ({"id2label": {"0": "a", "1": "b", "2": None}}, "the label of class 2 must be text, got null"),
        ([{"name": "a"}] * 3, "the label of class 0 must be text"),
        ({"a": 0, "b": 1, "c": 2}, "expected a list of names"),
        ({"id2label": None}, "expected a list of names"),
        (None, "expected a list of names"),
    ],
)
def test_json_labels_must_name_each_class(command, folder, document, words):
    identity(folder, (1, 3))
    (folder / "labels.json").write_text(json.dumps(document))
    result = command("run", "same.pte", "--random", "--labels", "labels.json")
    result.assert_fails("InvalidArgument: labels.json", words)


def test_a_class_may_have_several_names_or_a_number(command, folder):
    identity(folder, (1, 2))
    (folder / "labels.json").write_text('{"0": ["n01", "great\\u00a0tench"], "1": 7}', "utf-16")
    result = command("run", "same.pte", "[[0.75,0.25]]", "--l", "labels.json")
    assert result.out == " 75.0%  0     n01 great tench\n 25.0%  1     7\n"


@pytest.mark.parametrize(
    ("shape", "rows"), [((3,), 1), ((1, 3), 1), ((1, 3, 1, 1), 1), ((1, 1, 3), 1), ((40, 3, 1, 1), 40), ((1, 4, 10), 4)]
)
def test_each_row_of_scores_has_its_top_class(command, folder, shape, rows):
    identity(folder, shape)
    scores = np.zeros(shape, np.float32)
    scores.reshape(rows, -1)[:, 2] = 1
    np.save("scores.npy", scores)
    assert command("run", "same.pte", "scores.npy", "--top", "1").out.count("100.0%  2\n") == rows


def test_each_token_has_its_top_class(command, folder):
    b = MethodBuilder()
    table, tokens = np.eye(2, 2000, 7, np.float32), b.input("int64", (1, 20))
    b.output(b.call("aten::embedding.out", table, tokens, -1, False, False, out=b.tensor("float32", (1, 20, 2000))))
    (folder / "tokens.pte").write_bytes(program_bytes(b))
    assert command("run", "tokens.pte", str([[1] * 20]), "--top", "1").out.count("100.0%  8\n") == 20


@pytest.mark.parametrize(
    ("shape", "words"),
    [
        ((3, 1), "a batch with one score for each item"),
        ((3, 1, 1, 1), "a batch with one score for each item"),
        ((1, 3549, 85), "3,549 rows, as a detector's"),
        ((1, 84, 8400), "84 rows, as a detector's"),
        ((1, 5, 8400), "5 rows, as a detector's"),
        ((1, 21, 8, 8), "got float32 [1, 21, 8, 8]"),
    ],
)
def test_what_is_no_row_of_scores_has_no_top_classes(command, folder, shape, words):
    identity(folder, shape)
    command("run", "same.pte", "--random", "--top", "5").assert_fails("InvalidArgument", words)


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


@pytest.fixture
def masked(folder):
    """The two inputs must be equally long, and have different bounds."""
    b = MethodBuilder()
    x, mask = (b.input("float32", (1, bound), dynamic=True) for bound in (8, 9))
    b.output(b.call("aten::mul.out", x, mask, out=b.tensor("float32", (1, 8), dynamic=True)))
    (folder / "masked.pte").write_bytes(program_bytes(b))


@pytest.mark.parametrize("start", [["run", "--random"], ["bench"], ["profile"], ["verify"]])
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--shape", "1,5"], "input 1 was left at its bound, [1, 9]; choose a size with --shape 1=SIZES"),
        (["--shape", "1=1,5", "--backend", "reference"], "input 0 was left at its bound, [1, 8]"),
        (["[[1,2,3]]"], "input 1 was left at its bound, [1, 9]"),
    ],
)
def test_a_failed_call_names_the_input_that_was_left_at_its_bound(command, masked, start, arguments, words):
    command(*start, "masked.pte", *arguments).assert_fails("InvalidArgument: forward: aten::mul.out", words)


@pytest.mark.parametrize("arguments", [["--shape", "1,5", "--shape", "1,4"], ["ones.npy"]])
def test_another_failure_blames_no_bound(command, masked, arguments):
    result = command("run", "masked.pte", "--random", *arguments)
    result.assert_fails("InvalidArgument")
    assert "left at" not in result.err
