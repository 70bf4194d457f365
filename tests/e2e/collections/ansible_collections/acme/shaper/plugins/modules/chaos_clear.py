from ansible.module_utils.basic import AnsibleModule

from ..module_utils import shaping

if __name__ == "__main__":
    module = AnsibleModule({"interface": {"type": "list"}, "direction": {}, "layer": {}})
    shaping.shape(module, dict.fromkeys(module.params["interface"], 0))
