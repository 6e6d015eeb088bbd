"""Train DPPO (paper A, Section IV-B and Table I)."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from rich.progress import track
from torch import Tensor, nn

from semlink.schemes.semantic.allocators import WITHOUT_ISR
from semlink.schemes.semantic.policy import STATE_SIZE
from semlink.schemes.semantic.quantiser import MAX_BITS
from semlink.sources.image.tasks import Task
from semlink_lab.training.export import export_graph
from semlink_lab.training.labelled import Examples
from semlink_lab.training.link_model import AccuracyModel, Episodes, build_episodes, draw_case, scaled

DISCOUNT, BETA, CLIP, VALUE_WEIGHT, ENTROPY_WEIGHT, LEARNING_RATE, L0 = 0.99, 0.5, 0.25, 0.5, 0.01, 1e-3, 10
"""Table I's η, β, ε, c1, c2, learning rate and L0."""
UPDATES = 20
"""Gradient steps an iteration, each on its own part of the rollout."""
TRACE_DECAY = 0.8
EPISODES = 64
HIDDEN = 64
REWARD_SCALE = 1000
CURVE_BUDGETS = (1100, 1300)
CURVE_EVERY = 10


def _network(outputs: int) -> nn.Sequential:
    hidden = [nn.Linear(STATE_SIZE, HIDDEN), nn.Tanh(), nn.Linear(HIDDEN, HIDDEN), nn.Tanh()]
    return nn.Sequential(*hidden, nn.Linear(HIDDEN, outputs))


@dataclass
class Rollout:
    """[steps, batch, ...]"""

    states: Tensor
    masks: Tensor
    actions: Tensor
    rewards: Tensor
    """L0 + L − βd before the first step and after each: [steps + 1, batch]."""


class Agent(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.actor, self.critic = _network(MAX_BITS), _network(1)
        # An episode starts near the even allocation: mostly 2 bits.
        last = self.actor[-1]
        assert isinstance(last, nn.Linear)
        last.weight.data *= 0.01
        last.bias.data = torch.tensor([0.0, 0.5, 0, -2, -3, -4, -4, -4])

    @torch.no_grad()
    def play(self, episodes: Episodes, accuracy: AccuracyModel, explore: bool) -> Rollout:
        device = next(self.parameters()).device
        steps, outlooks = [], [episodes.outlook()]
        for _ in range(episodes.weights.shape[1]):
            state, mask = (torch.from_numpy(part).to(device) for part in episodes.observe())
            logits = self.actor(state) + mask
            action = (logits - torch.empty_like(logits).exponential_().log() if explore else logits).argmax(1)
            episodes.step(1 + action.cpu().numpy())
            steps.append((state, mask, action))
            outlooks.append(episodes.outlook().copy())
        distortion, gain, noise = np.stack(outlooks, axis=1)
        rewards = torch.from_numpy(L0 + accuracy(gain, noise) - BETA * distortion)
        states, masks, actions = map(torch.stack, zip(*steps, strict=True))
        return Rollout(states, masks, actions, rewards)

    def log_policy(self, states: Tensor, masks: Tensor) -> Tensor:
        return (self.actor(states) + masks).log_softmax(-1)

    @torch.no_grad()
    def advantages(self, rollout: Rollout) -> tuple[Tensor, Tensor]:
        """Advantages and rewards-to-go, of each step's change in the reward.

        The reward's level before a step does not depend on the action, so taking it out adds no bias.
        """
        values = self.critic(rollout.states)[..., 0]
        changes = (REWARD_SCALE * rollout.rewards.diff(dim=0)).float().to(values.device)
        surprises = changes + DISCOUNT * torch.cat([values[1:], 0 * values[:1]]) - values
        for step in range(len(surprises) - 2, -1, -1):
            surprises[step] += DISCOUNT * TRACE_DECAY * surprises[step + 1]
        # Bits matter far more on a poor channel, so each episode gets its own scale.
        return (surprises - surprises.mean(0)) / (surprises.std(0) + 1e-3), surprises + values

    def improve(self, rollout: Rollout, optimiser: torch.optim.Optimizer) -> None:
        """The clipped objective, with value and entropy terms (Eq. 21–23)."""
        advantages, returns = (part.flatten() for part in self.advantages(rollout))
        states, masks, actions = (
            part.flatten(0, 1) for part in (rollout.states, rollout.masks, rollout.actions)
        )
        with torch.no_grad():
            before = self.log_policy(states, masks).gather(1, actions[:, None])[:, 0]
        for rows in torch.randperm(len(states), device=states.device).chunk(UPDATES):
            log_policy = self.log_policy(states[rows], masks[rows])
            ratio = (log_policy.gather(1, actions[rows, None])[:, 0] - before[rows]).exp()
            gain = torch.min(ratio * advantages[rows], ratio.clamp(1 - CLIP, 1 + CLIP) * advantages[rows])
            value_error = (self.critic(states[rows])[:, 0] - returns[rows]).square()
            entropy = -(log_policy.exp() * log_policy).sum(1)
            optimiser.zero_grad()
            (VALUE_WEIGHT * value_error - gain - ENTROPY_WEIGHT * entropy).mean().backward()
            optimiser.step()


def train_dppo(
    name: str, task: Task, examples: Examples, folder: Path, checkpoint: Path, iterations: int, device: str
) -> None:
    """Write NAME.onnx and its training curve NAME.csv. A run resumes from `checkpoint` if that exists."""
    torch.manual_seed(0)
    agent = Agent().to(device)
    optimiser = torch.optim.Adam(agent.parameters(), LEARNING_RATE)
    done, curve = 0, []
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location=device, weights_only=True)
        agent.load_state_dict(saved["agent"])
        optimiser.load_state_dict(saved["optimiser"])
        done, curve = saved["done"], saved["curve"]
    accuracy = AccuracyModel(task, examples)
    similarities = None if name in WITHOUT_ISR else examples.similarities
    for iteration in track(range(done, iterations), f"Training {name}"):
        if iteration % CURVE_EVERY == 0:
            curve.append([iteration, *_fixed_rewards(agent, name, task, accuracy)])
        rng = np.random.default_rng(iteration)
        torch.manual_seed(iteration)
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * min(1, 2.02 - 2 * iteration / iterations)
        episodes = build_episodes(
            [draw_case(name, task, similarities, rng) for _ in range(EPISODES)], accuracy
        )
        agent.improve(agent.play(episodes, accuracy, explore=True), optimiser)
        progress = {"done": iteration + 1, "curve": curve}
        torch.save(
            progress | {"agent": agent.state_dict(), "optimiser": optimiser.state_dict()}, f"{checkpoint}.new"
        )
        Path(f"{checkpoint}.new").replace(checkpoint)
    state, batched = torch.zeros(2, STATE_SIZE), {0: "batch"}
    path = folder / f"{name}.onnx"
    export_graph(agent.actor.cpu(), {"state": state}, ["logits"], path, {"state": batched, "logits": batched})
    with path.with_suffix(".csv").open("w", newline="") as file:
        header = ["iteration", *(f"reward_at_{budget}_bits" for budget in CURVE_BUDGETS)]
        csv.writer(file, lineterminator="\n").writerows([header, *curve])


def _fixed_rewards(agent: Agent, name: str, task: Task, accuracy: AccuracyModel) -> list[float]:
    """The mean final reward on the same channels every time, for each of `CURVE_BUDGETS` (the paper's Fig. 7)."""
    rng = np.random.default_rng(1 << 32)
    channels = [draw_case(name, task, None, rng)[0] for _ in range(EPISODES // 2)]
    cases = [(c | {"budget_bits": scaled(budget, task)}, None) for budget in CURVE_BUDGETS for c in channels]
    final = agent.play(build_episodes(list(cases), accuracy), accuracy, explore=False).rewards[-1]
    return [round(reward, 5) for reward in final.view(len(CURVE_BUDGETS), -1).mean(1).tolist()]
