"""Child processes that never outlive their parent."""

import os
import threading
from multiprocessing.connection import Connection


def exit_with_parent(parent_pipe: Connection) -> None:
    """Nothing is ever sent down this pipe. It closes when the parent ends, however it ends."""

    def watch() -> None:
        parent_pipe.poll(None)
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()
