from ansible.module_utils.basic import AnsibleModule

from ..module_utils import shaping

if __name__ == "__main__":
    module = AnsibleModule({}, supports_check_mode=True)
    interfaces = {
        name: {"status": "impaired", "applied": [{"summary": f"rate {rate}bit"}]} if rate else {"status": "clean"}
        for name, rate in shaping.rates(module).items()
    }
    module.exit_json(ansible_facts={"chaos": {"interfaces": interfaces}})
