"""How a layer's work is spread over a card, if it fits."""

import functools
import subprocess
from typing import Any, NamedTuple

import torch
import triton
import triton.language as tl

WARP = 32  # threads
THREAD_WEIGHTS, NARROW_WIDTH = 256, 128  # the most that registers hold, with a thread a unit
TEAM_TEXTS = 16  # the fewest rows that a tensor core multiplies
TEAM_SLOTS = 64  # the gates of all its units that one of a team computes


class Card(NamedTuple):
    processors: int
    shared_bytes: int  # that one program can have


class Plan(NamedTuple):
    slots: int  # for a unit's gates
    width: int  # the hidden size, up to a power of two
    texts: int  # of one program,
    units: int  # and its units
    team: int  # programs that share those texts
    teams_at_once: int  # a team's programs wait for each other, so all must be on the card
    warps: int
    precision: str  # of a team's products


@triton.jit
def _nothing(unused: tl.int32) -> None:
    pass


@functools.cache
def card_of(device: torch.device) -> Card | None:
    """None, unless it has TF32 tensor cores and Triton works, for which it needs a C compiler."""
    facts: Any = torch.cuda.get_device_properties(device)
    if torch.version.hip or facts.major < 8:
        return None
    try:
        with torch.cuda.device(device):
            _nothing[(1,)](0, enable_fp_fusion=True)
    except (RuntimeError, OSError, AssertionError, subprocess.SubprocessError, triton.TritonError):
        return None
    return Card(facts.multi_processor_count, facts.shared_memory_per_block_optin)


@functools.cache
def plan_for(gates: int, H: int, tf32: bool, card: Card) -> Plan | None:
    slots, width = triton.next_power_of_2(gates), max(triton.next_power_of_2(H), WARP)
    if slots * width <= THREAD_WEIGHTS and width <= NARROW_WIDTH:
        return Plan(slots, width, 1, width, 1, 0, width // WARP, "ieee")

    units = TEAM_SLOTS // slots
    team = triton.cdiv(H, units)
    # Three TF32 products are as exact as one in float32, and keep each operand in two parts.
    precision, parts = ("tf32", 1) if tf32 else ("tf32x3", 2)
    operand_bytes = 4 * parts * width * (TEAM_SLOTS + TEAM_TEXTS)
    if operand_bytes > card.shared_bytes or team > card.processors:
        return None
    return Plan(slots, width, TEAM_TEXTS, units, team, card.processors // team, 4, precision)
