"""The hooks. Paths in place of classes keep scikit-learn from loading until it is needed."""

import logging

import gpenv


@gpenv.hookimpl
def gpenv_register_models(register):
    register("forest", "gpenv_kiln.model:Forest")


@gpenv.hookimpl
def gpenv_register_agents(register):
    register("creep", "gpenv_kiln.agent:Creep")


@gpenv.hookimpl
def gpenv_register_envs(register):
    register("kiln", "gpenv_kiln/Kiln-v0")


@gpenv.hookimpl
def gpenv_step_finished(action, info):
    """The observer."""
    if info.get("cost"):
        logging.getLogger("gpenv_kiln").info("A violation at %s", action)
