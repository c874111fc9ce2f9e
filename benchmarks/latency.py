"""The sections that time one call of a model: float32, fewer bits, int8, a tiny model's call, and NumPy alone."""

from dataclasses import replace
from statistics import geometric_mean

from bench import Contestant
from catalog import LIFTED_FORMS, NARROW_FORMS, NETWORKS, TOO_MUCH_FOR_EXECUTORCH
from checkout import pte
from report import Table, pick, ratio, time_cells
from runtimes import ExecuTorch, OnnxRuntime, OpenVino, Pte, PteWithoutEngine
from timing import race_calls

OURS = [Contestant(f"pte {form}", Pte, form) for form in ("portable", "xnnpack")]
PEERS = [
    Contestant("ExecuTorch", ExecuTorch, "xnnpack"),
    Contestant("ONNX Runtime", OnnxRuntime, "onnx"),
    Contestant("OpenVINO", OpenVino, "onnx"),
]
OVER_EXECUTORCH, OVER_BEST = "Speed over ExecuTorch", "Speed over best peer"


def float32(bench):
    rows = [_float32_row(bench, model, threads) for model, threads in bench.each(NETWORKS) if model != "mlp"]
    means = [_mean_row(threads, [row for row in rows if row["Threads"] == threads]) for threads in bench.thread_counts]
    yield Table("Float32 models", "pte and ExecuTorch run the XNNPACK file. Above 1, pte is faster.", rows)
    yield Table("Float32 geometric means", "A mean is left out if one of its models failed.", means if rows else [])


def _float32_row(bench, model, threads):
    peers = PEERS[model in TOO_MUCH_FOR_EXECUTORCH :]
    seconds = race_calls(bench, model, [Contestant("pte", Pte, "xnnpack"), *peers], threads)
    over_best = ratio(pick(min, seconds, peers), seconds["pte"])
    return {"Model": model, "Threads": threads, **time_cells(seconds), OVER_BEST: over_best}


def _mean_row(threads, rows):
    ratios = [row[OVER_BEST] for row in rows]
    mean = geometric_mean(each.median for each in ratios) if ratios and all(ratios) else None
    return {"Threads": threads, OVER_BEST: mean}


def narrow(bench):
    note = "pte on each file, and on the same model in float32."
    yield Table("Weights in fewer bits", note, _beside_xnnpack(bench, NARROW_FORMS))


def payloads(bench):
    note = "pte on each file, and on the same model lowered to XNNPACK in float32."
    yield Table("Core ML and Vulkan files", note, _beside_xnnpack(bench, LIFTED_FORMS))


def _beside_xnnpack(bench, wanted):
    rows = []
    for model, threads in bench.each(NETWORKS):
        if forms := [form for form in NETWORKS[model] if form in wanted]:
            seconds = race_calls(bench, model, [Contestant(form, Pte, form) for form in ("xnnpack", *forms)], threads)
            for form in forms:
                cells = time_cells({"Float32": seconds["xnnpack"], "This form": seconds[form]})
                cells["Time over float32's"] = ratio(seconds[form], seconds["xnnpack"])
                cells["File (MB)"], cells["Packed (MB)"] = _sizes(bench.file(model, form))
                rows.append({"Model": f"{model} {form.replace('_', ' ')}", "Threads": threads, **cells})
    return rows


def _sizes(path):
    return path.stat().st_size / 1e6, pte.Program.load(path).memory_requirements().weights / 1e6


def int8(bench):
    rows = []
    for model, threads in bench.each(NETWORKS):
        for form in (form for form in NETWORKS[model] if form.endswith("int8")):
            contestants = [Contestant("pte", Pte, form), Contestant("ExecuTorch", ExecuTorch, form)]
            seconds = race_calls(bench, model, contestants, threads)
            speed = ratio(seconds["ExecuTorch"], seconds["pte"])
            cells = {**time_cells(seconds), OVER_EXECUTORCH: speed}
            rows.append({"Model": f"{model} {form.replace('_', ' ')}", "Threads": threads, **cells})
    yield Table("Int8 models", "Both runtimes run the same XNNPACK file.", rows)


def call(bench):
    rows = []
    for model, threads in bench.each(["mlp"]):
        seconds = race_calls(bench, model, OURS + PEERS, threads)
        speed = ratio(pick(min, seconds, PEERS), pick(max, seconds, OURS))
        cells = {**time_cells(seconds, "µs"), OVER_BEST: speed}
        rows.append({"Model": model, "Threads": threads, **cells})
    yield Table("The cost of a call", "`model(x)`, with Python's share included, for pte's slower form.", rows)


def numpy_only(bench):
    # The portable kernels take seconds a call.
    bench = replace(bench, rounds=min(bench.rounds, 2))
    contestants = [
        Contestant("pte on NumPy", PteWithoutEngine, "portable"),
        Contestant("ExecuTorch portable", ExecuTorch, "portable"),
        Contestant("ExecuTorch", ExecuTorch, "xnnpack"),
    ]
    rows = []
    for model, threads in bench.each(["mobilenet_v2", "minilm"]):
        seconds = race_calls(bench, model, contestants, threads)
        ours, portable, xnnpack = seconds.values()
        speed, slowdown = ratio(portable, ours), ratio(ours, xnnpack)
        rows.append(
            {
                "Model": model,
                "Threads": threads,
                **time_cells(seconds),
                "Speed over portable": speed,
                "Time over XNNPACK's": slowdown,
            }
        )
    note = "pte without its engine, beside ExecuTorch on the portable file and on the XNNPACK file. At most two rounds."
    yield Table("NumPy only", note, rows)
