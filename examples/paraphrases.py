"""Real sentences for an embedding model, and a score for `--score examples/paraphrases.py:margin`.

python examples/paraphrases.py TOKENIZER.json FOLDER

Each input is a sentence, its paraphrase, and a decoy that shares its words. The triples are model-labelled.
"""

import sys
from pathlib import Path

import numpy as np

TRIPLES = [
    ("How do I reset my password?", "I forgot my login and need a new one.", "How do I reset my router?"),
    (
        "The flight was delayed by fog.",
        "Mist kept the plane from leaving on time.",
        "The harvest was delayed.",
    ),
    ("She bought a used car.", "She purchased a second-hand vehicle.", "She used a bought ticket."),
    ("The soup is too salty.", "There is too much salt in this broth.", "The sea is too cold."),
    ("He broke his leg skiing.", "A fall on the slopes fractured his shin.", "He broke his promise."),
    ("Prices rose sharply in May.", "Inflation jumped late in the spring.", "The rose bloomed in May."),
    ("Please close the window.", "Could you shut that window?", "Please close the account."),
    ("The battery drains quickly.", "My phone runs out of charge fast.", "The sink drains quickly."),
    ("Dogs need daily exercise.", "Walk your puppy every day.", "Plants need daily watering."),
    ("The meeting starts at nine.", "We convene at 9 a.m.", "The film starts badly."),
    ("I cannot find my keys.", "My keys have gone missing.", "I cannot find the square root."),
    ("The bank raised interest rates.", "Borrowing has become more expensive.", "The river bank was raised."),
    ("This novel has a sad ending.", "The book finishes in tragedy.", "This road has a dead end."),
    ("Turn left at the station.", "When you reach the railway stop, go left.", "Turn off the radio station."),
    ("The server is not responding.", "Requests to the host time out.", "The waiter is not polite."),
    ("Children learn languages fast.", "Kids pick up new tongues quickly.", "Cheetahs run fast."),
]


def margin(inputs, outputs):
    """How much nearer the paraphrase is than the decoy, in cosine similarity."""
    summed = (outputs["last_hidden_state"] * inputs["attention_mask"][..., None]).sum(axis=1)
    sentence, paraphrase, decoy = summed / np.linalg.norm(summed, axis=1, keepdims=True)
    return sentence @ paraphrase - sentence @ decoy


def main(tokenizer_file, folder):
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(tokenizer_file).compile()
    Path(folder).mkdir(exist_ok=True)
    for number, triple in enumerate(TRIPLES):
        # The file may ask for padding, which is dropped so that only the longest sentence sets the length.
        rows = [[token for token in tokenizer.encode(sentence).ids if token] for sentence in triple]
        ids = np.array([row + [0] * (max(map(len, rows)) - len(row)) for row in rows])
        mask = np.sign(ids)
        np.savez(Path(folder, f"{number:02}"), input_ids=ids, attention_mask=mask, token_type_ids=0 * ids)


if __name__ == "__main__":
    main(*sys.argv[1:])
