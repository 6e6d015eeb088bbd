"""The kinds of source, one package each: its reader, its data sets, its part of the reply and its metrics."""

from semlink.metrics.base import Metric

Metric.registry.packages.append(__name__)
