from gpenv.testing import check_agent, check_env, check_model


def test_the_plugin_keeps_the_rules():
    check_model("forest")
    check_agent("creep")
    check_env("kiln")
