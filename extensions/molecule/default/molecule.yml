---
# tests/e2e/test_molecule.py boots the host and writes its inventory: run `./dev e2e -k molecule`.
prerun: false
dependency:
  name: galaxy
  enabled: false
ansible:
  executor:
    backend: ansible-playbook
    args:
      ansible_playbook:
        - --inventory=${CHAOS_LAB_INVENTORY}
        - --extra-vars=@${MOLECULE_SCENARIO_DIRECTORY}/vars/appliance.yml
scenario:
  test_sequence:
    - converge
    - idempotence
    - verify
    - cleanup
