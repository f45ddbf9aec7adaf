from hagicode_changes._entries import Pair


def is_placeholder(pair: Pair) -> bool:
    return False
