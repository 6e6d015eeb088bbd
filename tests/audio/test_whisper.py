"""whisper-tiny's graphs against transformers, and the word error rate."""

import numpy as np
import pytest
import soundfile

from semlink.models.checkpoints import WHISPER
from semlink.sources.audio import whisper
from semlink.sources.audio.speech_wer import plain_words, speech_wer
from semlink.sources.audio.synthetic import voice


def assert_as_transformers(clip, loops=False):
    """Every token that our cached decoder chose is the one that their decoder, with no cache, likes best."""
    import torch
    from tokenizers import Tokenizer
    from transformers import WhisperFeatureExtractor, WhisperForConditionalGeneration

    from semlink.models.checkpoints import WHISPER_TOKENIZER, fetch

    features = WhisperFeatureExtractor()(clip, sampling_rate=16_000, return_tensors="pt").input_features
    assert np.abs(whisper.log_mel(clip) - features[0].numpy()).max() < 1e-3
    model = WhisperForConditionalGeneration.from_pretrained(WHISPER.repo, revision=WHISPER.revision)
    tokenizer, transcript = Tokenizer.from_file(str(fetch(WHISPER_TOKENIZER))), whisper.transcribe(clip)
    prompt = [
        tokenizer.token_to_id(f"<|{name}|>") for name in ("startoftranscript", "transcribe", "notimestamps")
    ]
    prompt.insert(1, transcript.language)
    tokens, end = tokenizer.encode(transcript.text, add_special_tokens=False).ids, model.config.eos_token_id
    with torch.no_grad():
        logits = model(features, decoder_input_ids=torch.tensor([prompt + tokens])).logits[0]
    first, last = (tokenizer.token_to_id(f"<|{name}|>") for name in ("en", "su"))
    assert first + logits[0, first : last + 1].argmax() == transcript.language
    logits[:, model.generation_config.suppress_tokens] = -torch.inf
    logits[3, model.generation_config.begin_suppress_tokens] = -torch.inf
    *theirs, following = logits[3:, : end + 1].argmax(1).tolist()
    assert tokens and theirs == tokens and (following in tokens if loops else following == end)


@pytest.mark.slow
def test_it_reads_a_synthetic_voice_as_transformers_does_but_leaves_its_loop():
    """The model hears "Yeah, yeah, yeah", without end."""
    assert_as_transformers(voice(2, seed=1), loops=True)


@pytest.mark.slow
def test_it_reads_real_speech_as_transformers_does_and_noise_costs_words(data_dir):
    clip, _ = soundfile.read(min((data_dir / "librispeech" / "train").iterdir()), 96_000, dtype="float32")
    assert_as_transformers(clip)
    noise = np.random.default_rng(0).standard_normal(len(clip), np.float32) * clip.std()
    assert speech_wer(clip, clip, 16_000) == 0 and 0.2 < speech_wer(clip, clip + noise, 16_000) <= 1


@pytest.mark.slow
def test_each_window_is_read_once(monkeypatch):
    lengths, transcribe = [], whisper.transcribe
    monkeypatch.setattr(
        whisper, "transcribe", lambda clip, language: lengths.append(len(clip)) or transcribe(clip, language)
    )
    clip = np.tile(np.append(voice(2, 8000, seed=5), np.zeros(14 * 8000, np.float32)), 2)
    assert speech_wer(clip, clip.copy(), 8000) == 0 and speech_wer(clip.copy(), 0 * clip, 8000) == 1
    assert len(lengths) == 2 and sum(lengths) == 32 * 16_000


@pytest.mark.parametrize(
    ("tokens", "repeated"),
    [([1] * 23, 0), ([2] + [1] * 24, 23), ([*range(10)] * 3, 0), ([77, *[*range(10)] * 4], 30), ([], 0)],
)
def test_a_loop_is_cut_to_its_phrase(tokens, repeated):
    assert whisper.looped_tokens(tokens) == repeated


def test_case_and_punctuation_are_ignored():
    assert plain_words(" Don\N{RIGHT SINGLE QUOTATION MARK}t go, Mr. Hale!") == plain_words(
        "don't go mr hale"
    )
    assert plain_words("明日。नमस्ते") == ["明", "日", "नमस्ते"]
