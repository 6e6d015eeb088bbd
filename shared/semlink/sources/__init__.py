"""The kinds of source, one package each: its reader, its data sets, its part of the reply and its metrics."""
