"""Real photographs and sentences. Those used to calibrate are never used to measure."""

from __future__ import annotations

import skimage.data
from PIL import Image
from sklearn.datasets import load_sample_images

SENTENCES = [
    "The film is a warm, funny and quietly moving portrait of a family.",
    "I waited an hour for cold soup, and nobody apologised.",
    "Paris is the capital of France.",
]
CALIBRATION_SENTENCES = [
    "Nothing in this tedious sequel justifies its three hours.",
    "The committee will publish its findings on Thursday, after the markets close.",
    "What a delight!",
    "Water boils at 100 degrees Celsius at sea level, and at less on a mountain.",
]

# Each is longer than 128 tokens.
PASSAGE = (
    "The river rises in the hills to the north of the town and reaches the sea forty miles later. "
    "For most of the year it is shallow enough to wade, but in spring the melting snow turns it "
    "brown and fast, and the lower meadows lie under water for weeks. The first bridge was built "
    "of timber by the monks, who charged a penny for each cart. It was swept away twice before "
    "the merchants paid for one of stone, which still carries the main road. Mills once stood on "
    "every bend, grinding corn and later spinning wool, and their weirs kept the salmon from "
    "their spawning grounds for two hundred years. The last mill closed in 1962. Since then the "
    "weirs have been opened one by one, and last autumn the fish were seen above the town again."
)
CALIBRATION_PASSAGE = (
    "Before you start, take the butter out of the fridge and heat the oven to 180 degrees. Beat "
    "the butter with the sugar until it is pale, then add the eggs one at a time. If the mixture "
    "begins to split, don't worry: a spoonful of flour will bring it back. Fold in the rest of "
    "the flour, the almonds and the zest of two lemons, and scrape it all into a lined tin. Bake "
    "it for fifty minutes, or until a knife comes out clean. Meanwhile, warm the juice with a "
    "little honey. Why pour it on while the cake is hot? Because a cold cake will not drink it! "
    "Leave it in the tin for an hour, slice it thickly, and serve it with yoghurt or cream. It "
    "keeps for a week in a box, although in our house it has never been given the chance."
)


def photographs() -> list[Image.Image]:
    """A cat, a cup of coffee and an astronaut, as scikit-image ships them."""
    arrays = [skimage.data.chelsea(), skimage.data.coffee(), skimage.data.astronaut()]
    return [Image.fromarray(array) for array in arrays]


def calibration_photographs() -> list[Image.Image]:
    """A rocket and a photographer from scikit-image, a temple and a flower from scikit-learn."""
    arrays = [skimage.data.rocket(), skimage.data.camera(), *load_sample_images().images]
    return [Image.fromarray(array).convert("RGB") for array in arrays]
