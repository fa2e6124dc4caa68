"""The stand-in card with a mode that behaves as PyTorch's CUDA graphs do.

A function's first call runs as usual, its second records, and later ones replay. A replay asks for
no memory, and all of a process's graphs write to the same place.
"""

import os

import card
import ledger

RECORDING_S = 2.0


class Graphs(card.StandIn):
    name = "graphs"
    modes = ("compiled",)
    graph_modes = ("graphs",)
    scratch = 2

    def compile(self, function, mode):
        if mode == "compiled":
            return function
        ledger.note(f"graph in {os.getpid()}")
        results = []

        def call(*operands):
            if len(results) < 2:
                self.clock.now += RECORDING_S * len(results)
                result = function(*operands)
                results.append(result if results else None)
                return result
            self.scratch = 0
            results[1].values[...] = self.replayed(function(*operands).values)
            return results[1]

        return call

    def replayed(self, values):
        return values
