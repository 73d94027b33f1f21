"""The HFT + GMM method: the fast forms of the steps that notebooks 02 to 04 write out."""

from crowdanom_utils.saliency.blur import gaussian_blur as gaussian_blur
from crowdanom_utils.saliency.components import find_components as find_components
from crowdanom_utils.saliency.method import HftMethod as HftMethod
from crowdanom_utils.saliency.mixture import best_mixture as best_mixture
from crowdanom_utils.saliency.sample import sample_of as sample_of
from crowdanom_utils.saliency.transform import derivatives as derivatives
from crowdanom_utils.saliency.transform import hft as hft
