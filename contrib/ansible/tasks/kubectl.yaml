# Every call of kubectl, so that none can fail without stopping the play. The result is in drainsight_call.
#   kubectl_step         The name of the task. Ansible keeps that of the first batch, so it must name no node.
#   kubectl_arguments    What follows kubectl.
#   kubectl_role         changes (the default), waits, or reads, which alone runs in check mode.
#   kubectl_attempts     How often to try, five seconds apart. The default is once.
#   kubectl_explanation  The arguments of a call that tells why this one failed.
- name: Call kubectl
  vars:
    kubectl_context: "{{ ['--context=' ~ kube_context] if kube_context is defined else [] }}"
    # kubectl uncordon prints a refusal, and exits 0.
    kubectl_failed: "{{ drainsight_call.rc | default(1) != 0 or drainsight_call.stderr is search('^error: ', multiline=true) }}"
  when: not ansible_check_mode or kubectl_role | default('changes') == 'reads'
  block:
    - name: "{{ kubectl_step }}"
      ansible.builtin.command:
        argv: "{{ ['kubectl'] + kubectl_arguments + kubectl_context }}"
      delegate_to: localhost
      become: false
      check_mode: false
      register: drainsight_call
      changed_when: kubectl_role | default('changes') == 'changes' and not kubectl_failed
      failed_when: false
      until: not kubectl_failed or drainsight_call.attempts >= kubectl_attempts | default(1) | int
      retries: "{{ kubectl_attempts | default(1) }}"
      delay: 5

    - name: Stop if that failed
      ansible.builtin.include_tasks: stop.yaml
      when: kubectl_failed
