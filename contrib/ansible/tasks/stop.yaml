# Prints what a failed call of kubectl.yaml said, and fails.
- name: Ask for the cause
  ansible.builtin.command:
    argv: "{{ ['kubectl'] + kubectl_explanation + kubectl_context }}"
  delegate_to: localhost
  become: false
  check_mode: false
  register: drainsight_cause
  changed_when: false
  failed_when: false
  when: kubectl_explanation is defined

# Ansible prints a task's name as it is, and any message as JSON, whose escapes would spoil a command.
- name: |-
    Failed: {{ kubectl_step }}

    {{ [drainsight_cause.stdout | default(''), error_lines | join(line_break)] | select | join(line_break * 2) }}

    Run the same command again to resume
  vars:
    line_break: "\n"
    error_lines: "{{ drainsight_call.stderr_lines | default([]) | unique(case_sensitive=true) | list or [drainsight_call.msg | default('')] }}"
  ansible.builtin.fail:
    msg: "{{ kubectl_step }}: kubectl failed, for the cause that is printed above."
