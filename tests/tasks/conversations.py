"""A tiny chat model that knows one conversation, and says "?" if its cache holds anything else."""

from tests.builder import program_bytes
from tests.language_models import EOS, byte_tokenizer, constant_methods, reciting_method

CONTEXT = 96
TURNS = [("Hi", "Hello"), ("And you?", "Fine"), ("Bye", "So long")]
TEMPLATE = "{% for m in messages %}{{ m.role[0] }}:{{ m.content }};{% endfor %}a:"
# As templates drop a model's reasoning, this drops the start of each earlier answer.
FORGETFUL = TEMPLATE.replace("m.content", "m.content[2:] if m.role == 'assistant' else m.content")


def write_chat_model(folder, template=TEMPLATE, others=(), **options):
    """`others` are further (prompt, answer) pairs that it knows."""
    history, texts = "", list(others)
    for question, answer in TURNS:
        texts.append((f"{history}u:{question};a:", answer))
        history += f"u:{question};a:{answer[2:] if template is FORGETFUL else answer};"
    tokens = [(prompt.encode(), [*answer.encode(), EOS]) for prompt, answer in texts]
    method = reciting_method("forward", tokens, context=CONTEXT, **options)
    constants = constant_methods(get_max_seq_len=CONTEXT, enable_dynamic_shape=True)
    (folder / "model.pte").write_bytes(program_bytes(method, *constants))
    (folder / "chat_template.jinja").write_text(template)
    byte_tokenizer().save(str(folder / "tokenizer.json"))
    return folder / "model.pte"
