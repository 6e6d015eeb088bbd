"""An impairment in one file. With it in SEMLINK_PLUGINS_DIR, `impulse_rate` is a field of every scheme."""

from pydantic import Field

import semlink


@semlink.register
class Impulses(semlink.Impairment):
    """Bernoulli-Gaussian noise, as from a power line or an ignition."""

    name = "impulses"

    class Config(semlink.Config):
        impulse_rate: float = Field(0, ge=0, le=1, description="The share of samples that an impulse hits.")
        impulse_db: float = Field(10, ge=-50, le=50, description="An impulse's power over the signal's.")

    def apply(self, samples, context):
        hit = context.rng.random(samples.shape) < self.config.impulse_rate
        noise = context.rng.standard_normal((*samples.shape, 2)) @ [1, 1j]
        return samples + hit * noise * (10 ** (self.config.impulse_db / 10) / 2) ** 0.5
