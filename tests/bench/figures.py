"""Tables of timings."""

import statistics
from collections.abc import Mapping, Sequence


def print_table(title: str, samples_s: Mapping[str, Sequence[float]], baseline: str | None = None) -> None:
    """Print each row's median, quartiles and maximum in milliseconds, and its median against the baseline's."""
    if not samples_s:
        return
    headings = ["median", "quartiles", "max", *([f"x {baseline}"] if baseline else [])]
    print(f"\n{title + ' (ms)':30}", *(f"{heading:>15}" for heading in headings))
    for name, samples in samples_s.items():
        low, median, high = (1000 * value for value in statistics.quantiles(samples, method="inclusive"))
        cells = [f"{median:.1f}", f"{low:.1f}-{high:.1f}", f"{1000 * max(samples):.1f}"]
        if baseline:
            cells.append(f"{statistics.median(samples) / statistics.median(samples_s[baseline]):.2f}")
        print(f"{name:30}", *(f"{cell:>15}" for cell in cells))
