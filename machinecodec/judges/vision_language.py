"""Vision-language models, which choose among given answers."""

import copy
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import torch
from PIL import Image

from .base import Judge

Question = tuple[str, tuple[str, ...]]  # the prompt, and the answers to choose from
_QUESTIONS_AT_ONCE = 16


class VisionLanguage(Judge):
    """The answer is the choice whose first token is likeliest, so no text has to be parsed.

    The picture, and the part of the prompt before the question, run once for all questions.
    """

    tasks = ("vqa",)

    def __init__(self, model: Any, processor: Any, side: int | None) -> None:
        super().__init__(model, side, processor.chat_template)
        self._processor, self._tokenizer, self._side = processor, processor.tokenizer, side
        if getattr(processor.image_processor, "do_image_splitting", False):
            # Splitting enlarges every picture to 17 tiles, which takes 17 times as long.
            processor.image_processor.do_image_splitting = side is not None
            if side:
                processor.image_processor.size = type(processor.image_processor.size)(
                    longest_edge=side
                )

    def _prompt(self, question: str, choices: Sequence[str]) -> str:
        content = [{"type": "image"}, {"type": "text", "text": question}]
        prompt = self._processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True, tokenize=False
        )
        if len(choices[0]) > 1:
            return prompt
        # Models open with "Answer:" before a letter, so that is said for them.
        return prompt + ("Answer:" if prompt[-1].isspace() else " Answer:")

    def _tokens(self, text: str) -> list[int]:
        return self._tokenizer(text, add_special_tokens=False)["input_ids"]

    def _first_tokens(self, choice: str) -> list[int]:
        forms = [choice, choice.lower()] if len(choice) > 1 else [choice]
        firsts = {self._tokens(space + form)[0] for form in forms for space in ("", " ")}
        return [token for token in firsts if self._tokenizer.decode(token).strip()]

    def answer(self, image: Image.Image, questions: Sequence[Question]) -> list[int]:
        """The index of each question's chosen answer."""
        prompts = [self._prompt(*question) for question in questions]
        tokens = [self._tokens(prompt) for prompt in prompts]
        columns = list(zip(*tokens, strict=False))[:-1]  # each keeps at least one token of its own
        shared = len(list(takewhile(lambda column: len({*column}) == 1, columns)))
        endings = [torch.tensor(own[shared:]) for own in tokens]
        if self._side:
            image = image.copy()
            image.thumbnail((self._side, self._side))
        bos = self._tokenizer.bos_token
        inputs = self._processor(
            text=prompts[:1],
            images=[[image]],
            return_tensors="pt",
            add_special_tokens=not (bos and prompts[0].startswith(bos)),
        ).to(self.device)
        whole = inputs["input_ids"].shape
        start = {k: v[:, : -len(endings[0])] if v.shape == whole else v for k, v in inputs.items()}
        chosen = []
        with self.running():
            cache = self.model(**start, use_cache=True, logits_to_keep=1).cache
            for first in range(0, len(questions), _QUESTIONS_AT_ONCE):
                part = slice(first, first + _QUESTIONS_AT_ONCE)
                for logits, (_, choices) in zip(
                    self._next_logits(cache, endings[part]), questions[part], strict=True
                ):
                    scores = [logits[self._first_tokens(choice)].logsumexp(0) for choice in choices]
                    chosen.append(int(torch.stack(scores).argmax()))
        return chosen

    def _next_logits(self, cache: Any, endings: list[torch.Tensor]) -> torch.Tensor:
        """Padding lies behind each ending, where causal attention cannot see it."""
        cache = copy.deepcopy(cache)
        cache.reorder_cache(torch.zeros(len(endings), dtype=torch.long, device=self.device))
        ids = torch.nn.utils.rnn.pad_sequence(endings, batch_first=True).to(self.device)
        lasts, own = torch.tensor([len(ending) - 1 for ending in endings]).unique(
            return_inverse=True
        )
        logits = self.model(input_ids=ids, cache=cache, logits_to_keep=lasts.to(self.device)).logits
        return logits.float().cpu()[range(len(endings)), own]
