"""The values that options may take, whether they are typed or given in Python."""

import math
from argparse import ArgumentTypeError
from collections.abc import Callable, Mapping
from typing import Any

from vga_fmri.settings import GRAPHS, NATIVE, option_name


def number(
    kind: Callable[[str], float], least: float, most: float = math.inf
) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            value = kind(text)
        except ValueError:
            value = math.nan
        if not (math.isfinite(value) and least <= value <= most):
            what = "a whole number" if kind is int else "a number"
            limits = f"from {least} to {most}" if most < math.inf else f"from {least}"
            raise ArgumentTypeError(f"{text!r} is not {what} {limits}")
        return value

    return parse


def _time_step(text: str) -> float | str:
    try:
        return NATIVE if text.lower() == NATIVE else number(float, 0.01, 30)(text)
    except ArgumentTypeError as error:
        raise ArgumentTypeError(f"{error} (seconds), nor the word {NATIVE}") from None


def _pair_of_conditions(text: str) -> str:
    sides = [side.strip() for side in text.split(":")]
    if len(sides) != 2 or not all(sides):
        raise ArgumentTypeError(f"{text!r} is not two conditions, like W:N2")
    return ":".join(sides)


# How to read the options that shape the measures of a run, in the words of argparse.
MEASURING: dict[str, dict[str, Any]] = {
    "denoise": {"choices": ("auto", "standard", "censor", "none")},
    "fd_threshold": {"type": number(float, 0)},
    "cuts": {"choices": ("guarded", "plain")},
    "tissue_lag": {"type": number(float, 0, 30)},
    "min_segment": {"type": number(int, 3)},
    "min_volumes": {"type": number(int, 1)},
    "window": {"type": number(int, 8, 1000)},
    "time_step": {"type": _time_step},
    "contrast": {"type": _pair_of_conditions, "nargs": "+"},
    "graph": {"type": str.lower, "choices": GRAPHS, "nargs": "+"},
}


def checked_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """Python's keyword arguments, as the command would have read them."""
    if unknown := given.keys() - MEASURING.keys():
        raise TypeError(f"{min(unknown)} is not among the options {sorted(MEASURING)}")
    checked = {}
    for name, value in given.items():
        if "nargs" not in MEASURING[name]:
            checked[name] = _read(name, value)
        elif value:
            checked[name] = [_read(name, v) for v in ([value] if isinstance(value, str) else value)]
    return checked


def _read(name: str, value: object) -> Any:
    rule = MEASURING[name]
    try:
        read = rule.get("type", str)(str(value))
    except ArgumentTypeError as error:
        raise ValueError(f"{option_name(name)}: {error}") from None
    if read not in rule.get("choices", [read]):
        raise ValueError(f"{option_name(name)}: choose from {rule['choices']}, not {value!r}")
    return read
