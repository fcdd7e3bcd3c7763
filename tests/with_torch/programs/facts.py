"""How a program tells its test what it saw. A predicted run cannot leave files behind."""

import json

PREFIX = "facts: "


def tell(**facts):
    print("\n" + PREFIX + json.dumps(facts), flush=True)


def bytes_of(tensors):
    return sum(tensor.nbytes for tensor in tensors)
