"""Time each heavy stage beside its plain form, check that they agree, and write bench.json."""

import argparse
import platform
import sys
import time
from pathlib import Path

import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks import stages
from boxcap.files import write_json
from boxcap.hardware import autocast, claim_device
from boxcap.parallel import cores

STAGES = ("extract", "train", "decode", "score")


def timed(work, device):
    start = time.perf_counter()
    answer = work()
    if device.type == "cuda":
        torch.cuda.synchronize()
    return answer, time.perf_counter() - start


def matmul_rate(device, precision):
    """The best of several large products, in operations per second."""
    side = 2048 if device.type == "cpu" else 8192
    matrix = torch.randn(side, side, device=device)
    with autocast(device, precision):
        return 2 * side**3 / min(timed(lambda: matrix @ matrix, device)[1] for _ in range(5))


def measure(name, device, precision, kernels):
    pair = getattr(stages, name)(device, precision, kernels)
    pair.warm_up()
    # The fast form runs on both sides of the plain one, so that a drifting load favours neither.
    first, before = timed(pair.fast, device)
    expected, plain_s = timed(pair.plain, device)
    fast_s = (before + timed(pair.fast, device)[1]) / 2
    difference = pair.difference(expected, first)
    if not difference <= pair.tolerance:
        sys.exit(f"{name}: the two forms differ by {difference:.2g}, above {pair.tolerance:g}.")
    result = {"plain_s": plain_s, "fast_s": fast_s, "speedup": plain_s / fast_s}
    if name != "score" and kernels == "eager":
        with FlopCounterMode(display=False) as counter:
            pair.fast()
        rate = matmul_rate(device, "fp32" if name == "decode" else precision)
        result["share_of_matmul_rate"] = counter.get_total_flops() / fast_s / rate
    rounded = {key: round(value, 3) for key, value in result.items()}
    return {"work": pair.work, **rounded, "difference": float(f"{difference:.2g}")}


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--stages", nargs="+", choices=STAGES, default=STAGES)
    parser.add_argument("--threads", type=int, default=cores(), help="for both forms")
    parser.add_argument("--precision", choices=("fp32", "bf16"), default="fp32")
    parser.add_argument("--kernels", choices=("eager", "compiled"), default="eager")
    parser.add_argument("--output", type=Path, default=Path("bench.json"))
    options = parser.parse_args()
    with claim_device() as device:
        torch.set_num_threads(options.threads)
        cpu = f"{platform.machine()} CPU with {torch.backends.cpu.get_cpu_capability()}"
        report = {
            "setting": {
                "device": torch.cuda.get_device_name(device) if device.type == "cuda" else cpu,
                "threads": options.threads,
                "torch": torch.__version__,
                "precision": options.precision,
                "kernels": options.kernels,
                "matmul_gflops": round(matmul_rate(device, options.precision) / 1e9),
            }
        }
        for name in options.stages:
            report[name] = measure(name, device, options.precision, options.kernels)
            print(name, report[name], flush=True)
    write_json(options.output, report, indent=1)


main()
