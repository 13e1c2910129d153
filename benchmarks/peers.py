"""GPy, GPyTorch and scikit-learn, set up as their own documentation does. They come with the extra `peers`.

All use a squared-exponential kernel with a length scale for each input.
"""

import contextlib
import itertools
import time
import warnings

import GPy
import gpytorch
import numpy as np
import torch
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF


def gpy(X, y, centres, lengthscales, noise):
    """Its default sparse model, which is variational."""
    kernel = GPy.kern.RBF(X.shape[1], 1.0, lengthscales.copy(), ARD=True)
    likelihood = GPy.likelihoods.Gaussian(variance=noise)
    return GPy.core.SparseGP(
        X,
        y[:, None],
        centres.copy(),
        kernel,
        likelihood,
        inference_method=GPy.inference.latent_function_inference.VarDTC(),
    )


def gpy_evidence_and_gradient(*problem):
    """What its optimiser calls. Each call moves a little, or GPy would answer from its cache."""
    model = gpy(*problem)
    return lambda: model._objective_grads(model.optimizer_array + 1e-9)


def gpy_evidences(X, y, centres, lengthscales, noise):
    """By kind, with GPy's jitter as small as gpenv's."""
    methods = GPy.inference.latent_function_inference
    kernel = GPy.kern.RBF(X.shape[1], 1.0, lengthscales.copy(), ARD=True)
    likelihood = GPy.likelihoods.Gaussian(variance=noise)
    evidences = {}
    kinds = {"plain": methods.DTC(), "variational": methods.VarDTC(), "FITC": methods.FITC(), "PEP": methods.PEP(0.5)}
    for kind, method in kinds.items():
        method.const_jitter = 1e-11
        evidences[kind] = np.asarray(method.inference(kernel, X, centres, likelihood, y[:, None])[1]).item()
    return evidences


def _torch_kernel(lengthscales):
    kernel = gpytorch.kernels.ScaleKernel(gpytorch.kernels.RBFKernel(ard_num_dims=len(lengthscales)))
    kernel.base_kernel.lengthscale, kernel.outputscale = torch.tensor(lengthscales), 1.0
    return kernel


class SGPR(gpytorch.models.ExactGP):
    """In float64, like the others."""

    def __init__(self, X, y, centres, lengthscales, noise):
        super().__init__(torch.tensor(X), torch.tensor(y), gpytorch.likelihoods.GaussianLikelihood())
        self.kernel = gpytorch.kernels.InducingPointKernel(
            _torch_kernel(lengthscales), torch.tensor(centres), self.likelihood
        )
        self.likelihood.noise = noise
        self.double()

    def forward(self, X):
        return gpytorch.distributions.MultivariateNormal(X.new_zeros(len(X)), self.kernel(X))

    def evidence_and_gradient(self):
        self.zero_grad()
        mll = gpytorch.mlls.ExactMarginalLogLikelihood(self.likelihood, self)
        mll(self(*self.train_inputs), self.train_targets).backward()


class SVGP(gpytorch.models.ApproximateGP):
    def __init__(self, centres, lengthscales):
        variational = gpytorch.variational
        distribution = variational.CholeskyVariationalDistribution(len(centres))
        super().__init__(variational.VariationalStrategy(self, centres, distribution, learn_inducing_locations=True))
        self.mean, self.kernel = gpytorch.means.ConstantMean(), _torch_kernel(lengthscales)

    def forward(self, X):
        return gpytorch.distributions.MultivariateNormal(self.mean(X), self.kernel(X))


def predictors(X, y, centres, lengthscales, noise):
    """Functions that give the mean and the variance or std at rows. scikit-learn has only as many rows as centres."""
    own, sgpr = gpy(X, y, centres, lengthscales, noise), SGPR(X, y, centres, lengthscales, noise).eval()
    exact = GaussianProcessRegressor(RBF(lengthscales), alpha=noise, optimizer=None).fit(
        X[: len(centres)], y[: len(centres)]
    )
    svgp = SVGP(torch.tensor(centres), lengthscales).double().eval()

    def by_torch(model):
        def predict(points):
            with torch.no_grad(), gpytorch.settings.fast_pred_var(), warnings.catch_warnings(action="ignore"):
                return (prediction := model(torch.tensor(points))).mean, prediction.variance

        return predict

    return {
        "GPy": own.predict_noiseless,
        "GPyTorch SGPR": by_torch(sgpr),
        "GPyTorch SVGP": by_torch(svgp),
        "scikit-learn": lambda points: exact.predict(points, return_std=True),
    }


class Stopwatch:
    """It notes a learner's error over processor time, leaves out the time that this takes, and ends the learning."""

    def __init__(self, error, seconds):
        self._error, self._seconds, self._started, self.curve = error, seconds, time.process_time(), []

    def note(self, predict):
        now = time.process_time()
        self.curve.append((now - self._started, self._error(predict)))
        self._started += time.process_time() - now
        if self.curve[-1][0] > self._seconds:
            raise TimeoutError


def learn_by_gpy(X, y, centres, watch):
    """L-BFGS on the variational evidence, by the hyperparameters and the inducing inputs."""
    model = gpy(X, y, centres, np.full(X.shape[1], X.shape[1] ** 0.5), 0.1)
    objective, lowest = model._objective_grads, [np.inf]

    def watched(vector):
        value, gradient = objective(vector)
        if value < lowest[0]:
            lowest[0] = value
            watch.note(lambda points: model.kern.K(points, model.Z) @ model.posterior.woodbury_vector[:, 0])
        return value, gradient

    model._objective_grads = watched
    model.optimize(max_iters=10**6)


def learn_by_gpytorch(X, y, centres, watch):
    """Adam at a rate of 0.01 on batches of 1,024 rows, in float32. The error is noted every 10 batches."""
    torch.manual_seed(0)
    X, y, centres = (torch.tensor(array, dtype=torch.float32) for array in (X, y, centres))
    model, likelihood = SVGP(centres, [X.shape[1] ** 0.5] * X.shape[1]), gpytorch.likelihoods.GaussianLikelihood()
    likelihood.noise = 0.1
    bound = gpytorch.mlls.VariationalELBO(likelihood, model, len(X))
    optimizer = torch.optim.Adam([*model.parameters(), *likelihood.parameters()], lr=0.01)

    def predict(points):
        with torch.no_grad():
            return model(torch.tensor(points, dtype=torch.float32)).mean.numpy()

    batches = (batch for _ in itertools.count() for batch in torch.randperm(len(X)).split(1024))
    for step, batch in enumerate(batches, 1):
        optimizer.zero_grad()
        (-bound(model(X[batch]), y[batch])).backward()
        optimizer.step()
        if step % 10 == 0:
            watch.note(predict)


class KISS(gpytorch.models.ExactGP):
    def __init__(self, X, y, nodes):
        super().__init__(X, y, gpytorch.likelihoods.GaussianLikelihood())
        radial = gpytorch.kernels.RBFKernel(ard_num_dims=X.shape[1])
        radial.lengthscale, self.likelihood.noise = 0.2, 0.1
        self.kernel = gpytorch.kernels.ScaleKernel(gpytorch.kernels.GridInterpolationKernel(radial, nodes, X.shape[1]))
        self.mean = gpytorch.means.ConstantMean()

    def forward(self, X):
        return gpytorch.distributions.MultivariateNormal(self.mean(X), self.kernel(X))


def learn_by_kiss(X, y, centres, watch):
    """Adam at a rate of 0.1, in float32, with as many nodes along each input as there are `centres`."""
    torch.manual_seed(0)
    X, y = (torch.tensor(array, dtype=torch.float32) for array in (X, y))
    model = KISS(X, y, len(centres))
    evidence = gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.1)

    def predict(points):
        with torch.no_grad(), gpytorch.settings.skip_posterior_variances():
            return model.eval()(torch.tensor(points, dtype=torch.float32)).mean.numpy()

    with warnings.catch_warnings(action="ignore"):
        while True:
            optimizer.zero_grad()
            (-evidence(model.train()(X), y)).backward()
            optimizer.step()
            watch.note(predict)


LEARNERS = {"GPy": learn_by_gpy, "GPyTorch SVGP": learn_by_gpytorch}


def learning_curve(learner, X, y, size, error, seconds):
    """Rows of seconds and `error(predict)`, on one thread, from raw data and `size` random rows as inducing inputs."""
    torch.set_num_threads(1)
    centre, spread, level, scale = X.mean(axis=0), X.std(axis=0), y.mean(), y.std()
    watch = Stopwatch(
        lambda predict: error(lambda points: level + scale * predict((points - centre) / spread)), seconds
    )
    X, y = (X - centre) / spread, (y - level) / scale
    with contextlib.suppress(TimeoutError):
        {**LEARNERS, "GPyTorch SKI": learn_by_kiss}[learner](
            X, y, np.random.default_rng(0).permutation(X)[:size], watch
        )
    return np.array(watch.curve)
