"""A smolagents agent analyses a table in the code interpreter. Prints its steps and its answer."""

import json
import sys
from typing import Any

from smolagents import ActionStep, ChatMessage, CodeAgent, LogLevel, Model

SCRIPT = [
    "import pandas as pd\ntable = pd.DataFrame(orders)\nprint(table.shape)",
    "table.groupby('town').price.sum()",
    "final_answer(table.groupby('city').price.sum().to_dict())",
]


class ScriptedModel(Model):
    def __init__(self) -> None:
        super().__init__()
        self.steps = iter(SCRIPT)

    def generate(self, *_: Any, **__: Any) -> ChatMessage:
        return ChatMessage(role="assistant", content=f"<code>\n{next(self.steps)}\n</code>")


with CodeAgent([], ScriptedModel(), executor_type="e2b", verbosity_level=LogLevel.OFF) as agent:
    answer = agent.run("Add up each city's orders.", additional_args=json.loads(sys.argv[1]))
steps = [step for step in agent.memory.steps if isinstance(step, ActionStep)]
seen = [str(step.error or step.observations) for step in steps]
json.dump({"steps": seen, "answer": answer}, sys.stdout)
