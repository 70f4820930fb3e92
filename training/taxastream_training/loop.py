"""The training loop: seeded, and resumable to the same result."""

import logging
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from taxastream.base.files import replacing

CHECKPOINT_STEPS = 500

log = logging.getLogger("taxastream.training")


def optimise(
    network: nn.Module,
    loss_of: Callable[[np.random.Generator], Tensor],
    *,
    steps: int,
    rate: float,
    seed: int,
    checkpoint: Path | None = None,
) -> None:
    """Train a network, from the checkpoint if there is one. Each step draws from a generator of its own."""
    optimiser = torch.optim.AdamW(network.parameters(), rate, weight_decay=0.01, fused=True)
    done, losses = 0, []
    if checkpoint and checkpoint.exists():
        state = torch.load(checkpoint)
        network.load_state_dict(state["network"])
        optimiser.load_state_dict(state["optimiser"])
        done = state["done"]
    for step in range(done + 1, steps + 1):
        optimiser.param_groups[0]["lr"] = rate * min(step / (0.02 * steps), 1, (steps + 1 - step) / (0.7 * steps))
        torch.manual_seed(seed * steps + step)  # for dropout
        loss = loss_of(np.random.default_rng([seed, step]))
        optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimiser.step()
        losses.append(loss.item())
        if checkpoint and (step % CHECKPOINT_STEPS == 0 or step == steps):
            with replacing(checkpoint) as file:
                torch.save({"network": network.state_dict(), "optimiser": optimiser.state_dict(), "done": step}, file)
            log.info("%s: step %d of %d, loss %.5f", checkpoint.stem, step, steps, np.mean(losses))
            losses.clear()
    network.eval()
