from ansible.module_utils.basic import AnsibleModule

from ..module_utils import shaping

if __name__ == "__main__":
    rule = {"interface": {}, "rate": {}}
    rules = {"type": "list", "elements": "dict", "options": rule}
    module = AnsibleModule({**rule, "state": {}, "rules": rules}, supports_check_mode=True)
    listed = module.params["rules"] or [module.params]
    shaping.shape(module, {item["interface"]: int(item["rate"].removesuffix("mbit")) * 10**6 for item in listed})
