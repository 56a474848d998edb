"""SetFit (Tunstall et al. 2022): tune the encoder on pairs of rows, then fit a linear head."""

import tempfile
from typing import Any

from datasets import Dataset
from sentence_transformers import SentenceTransformer
from setfit import SetFitModel, Trainer, TrainingArguments

from mlcbench.measuring import timed
from mlcbench.peers.logistic_head import as_answers, softmax_head
from mlcbench.peers.serving import serve


def answers(
    checkpoint: str,
    texts: list[str],
    labels: list[list[str]],
    test: list[str],
    settings: dict[str, Any],
) -> dict[str, Any]:
    """Train with these of the library's TrainingArguments, and predict the test rows."""
    if any(len(row) != 1 for row in labels):
        raise ValueError("this peer needs one label a row")
    body = SentenceTransformer(checkpoint, device="cpu")
    model = SetFitModel(model_body=body, model_head=softmax_head())
    rows = Dataset.from_dict({"text": texts, "label": [label for (label,) in labels]})
    with tempfile.TemporaryDirectory() as folder:
        quiet = {"save_strategy": "no", "report_to": "none", "show_progress_bar": False}
        arguments = TrainingArguments(output_dir=folder, **quiet, **settings)
        seconds, _ = timed(Trainer(model=model, args=arguments, train_dataset=rows).train)
    scores = model.predict_proba(test, as_numpy=True)
    return as_answers(seconds, model.model_head.classes_, scores, None)


if __name__ == "__main__":
    serve(answers)
