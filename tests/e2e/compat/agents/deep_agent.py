"""A LangChain agent repairs a program in a sandbox. Prints what each of its tools answered."""

import json
import sys
from typing import Any

from deepagents import create_deep_agent
from e2b import Sandbox
from langchain_core.language_models.fake_chat_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_e2b import E2BSandbox

PROGRAM = "/home/user/shop/total.py"
FAULTY = """\
import csv

rows = csv.DictReader(open("shop/orders.csv"))
total = sum(row["price"] for row in rows)
print(total, file=open("shop/total.txt", "w"))
"""
SCRIPT: list[tuple[str, dict[str, str]]] = [
    ("glob", {"pattern": "*.csv", "path": "/home/user/shop"}),
    ("write_file", {"file_path": PROGRAM, "content": FAULTY}),
    ("execute", {"command": f"python {PROGRAM}"}),
    ("grep", {"pattern": "price", "path": PROGRAM, "output_mode": "content"}),
    (
        "edit_file",
        {"file_path": PROGRAM, "old_string": 'row["price"]', "new_string": 'int(row["price"])'},
    ),
    ("execute", {"command": f"python {PROGRAM}"}),
    ("read_file", {"file_path": "/home/user/shop/total.txt"}),
]


class ScriptedModel(FakeMessagesListChatModel):
    def bind_tools(self, *_: Any, **__: Any) -> "ScriptedModel":
        return self


calls = [
    AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": str(step)}])
    for step, (name, arguments) in enumerate(SCRIPT)
]
model = ScriptedModel(responses=[*calls, AIMessage("Done.")])
agent = create_deep_agent(model, backend=E2BSandbox(sandbox=Sandbox.connect(sys.argv[1])))
messages = agent.invoke({"messages": "Add up the orders."})["messages"]
json.dump([each.text for each in messages if isinstance(each, ToolMessage)], sys.stdout)
