import numpy as np
import pytest

from truetick.errors import UsageError
from truetick.results.subject import Settings
from truetick.workloads.inputs import InputSource, TensorSpec

TEXT = [
    TensorSpec(name, "int64", ["batch", "sequence"])
    for name in ("input_ids", "attention_mask", "token_type_ids")
]
IMAGE = [TensorSpec("x", "float32", ["n", 3, 8, 8])]


def feed(signature, bounds=None, **settings):
    return InputSource(Settings(**settings), {}, bounds or {}).feed(signature)


def test_a_text_model_gets_valid_ids_and_masks():
    made = feed(TEXT, {"input_ids": 7})
    ids, mask, types = made.sets[0].values()
    assert ids.shape == (1, 128)
    assert set(ids.flat) == set(range(1, 7))
    assert mask.all()
    assert set(types.flat) == {0, 1}
    assert made.inputs[0].defaulted == {"batch": 1, "sequence": 128}


def test_one_given_shape_settles_the_sizes_of_the_others():
    made = feed(TEXT, shape={"input_ids": [2, 5]})
    assert [tensor.shape for tensor in made.inputs] == [[2, 5]] * 3
    assert not any(tensor.defaulted for tensor in made.inputs)


def test_a_cache_and_its_mask_fit_together():
    signature = [
        TensorSpec("input_ids", "int64", ["batch_size", "sequence_length"]),
        TensorSpec("attention_mask", "int64", ["batch_size", "past_sequence_length + 1"]),
        TensorSpec("past", "float32", ["batch_size", 4, "past_sequence_length", 8]),
    ]
    made = feed(signature, dim={"sequence_length": 1, "past_sequence_length": 20})
    assert [tensor.shape for tensor in made.inputs] == [[1, 1], [1, 21], [1, 4, 20, 8]]


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "int32", "uint64", "float16", "float64"])
@pytest.mark.parametrize("shape", [[], [1], [2, None]])
def test_values_are_seeded_and_never_all_zero(dtype, shape):
    first, second = (feed([TensorSpec("x", dtype, shape)]).sets[0]["x"] for _ in range(2))
    assert (first.dtype.name, first.ndim) == (dtype, len(shape))
    assert first.any()
    assert np.array_equal(first, second)


def test_exports_with_other_names_and_precisions_get_the_same_values():
    wide, narrow = (
        feed([TensorSpec(n, t, [9])]).sets[0][n] for n, t in (("x", "float32"), ("data", "float16"))
    )
    assert np.array_equal(wide.astype("float16"), narrow)


def test_a_folder_gives_one_set_a_file(folder):
    for index in (1, 2):
        np.save(folder / f"{index}.npy", np.full((index, 3, 8, 8), 0.5))
    sets = feed(IMAGE, input={"*": str(folder)}).sets
    assert [(arrays["x"].dtype.name, len(arrays["x"])) for arrays in sets] == [("float32", 1), ("float32", 2)]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"shape": {"x": [1, 4, 8, 8]}}, "must have the shape n x 3 x 8 x 8, not 1x4x8x8"),
        ({"shape": {"x": [1, 3, 8]}}, "must have the shape"),
        ({"shape": {"x": [1, 3, 8, 8]}, "dim": {"n": 2}}, "must have the shape 2 x 3"),
        ({"shape": {"xx": [1]}}, "Did you mean 'x'"),
        ({"dim": {"batch": 2}}, "Unknown dynamic dimension 'batch'"),
        ({"dim": {"n": 10**9}}, "Give a smaller shape"),
        ({"input": {"x": "ints.npy"}}, "must be float32, not int64"),
        ({"input": {"x": "pickled.npy"}}, "pickles are never loaded"),
        ({"input": {"x": "empty.npy"}}, "is not a .npy"),
        ({"input": {"x": "absent.npy"}}, "no such file"),
    ],
)
def test_bad_inputs_are_named(folder, settings, message):
    np.save("ints.npy", np.ones((1, 3, 8, 8), "int64"))
    np.save("pickled.npy", np.array([{}]), allow_pickle=True)
    (folder / "empty.npy").touch()
    with pytest.raises(UsageError, match=message):
        feed(IMAGE, **settings)


def test_a_single_value_that_was_made_up_is_stated():
    made = feed([TensorSpec("trips", "int64", []), *IMAGE])
    (note,) = made.notes
    assert f"trips was given the single value {made.sets[0]['trips']}." in note


def test_a_voice_gets_a_speed_of_one_and_says_so():
    knobs = [TensorSpec("scales", "float32", [3]), TensorSpec("speed", "float32", [1])]
    made = feed([*TEXT, *knobs, TensorSpec("upscaled", "float32", [1, 8])])
    assert [made.sets[0][name].tolist() for name in ("scales", "speed")] == [[1, 1, 1], [1]]
    assert made.sets[0]["upscaled"].std() > 0
    assert [note.partition(", which")[0] for note in made.notes] == [
        "Input scales was given 1, 1, 1",
        "Input speed was given 1",
    ]


def test_text_is_passed_on_but_never_made_up():
    signature = [TensorSpec("words", "string", [None])]
    given = InputSource(Settings(input={"words": "an array"}), {"words": np.array(["a", "bc"])}, {})
    assert given.feed(signature).sets[0]["words"].tolist() == ["a", "bc"]
    with pytest.raises(UsageError, match="cannot generate"):
        feed(signature)
