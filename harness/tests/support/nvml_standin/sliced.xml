<!-- A server's GPU under MIG, on a driver without throttle counters. The slices' UUIDs and the
     links are added, which nvidia-smi prints only with other options. -->
<nvidia_smi_log>
  <gpu>
    <persistence_mode>Disabled</persistence_mode>
    <mig_mode>
      <current_mig>Enabled</current_mig>
    </mig_mode>
    <mig_devices>
      <mig_device>
        <uuid>MIG-a0a0a0a0-a0a0-a0a0-a0a0-a0a0a0a0a0a0</uuid>
        <gpu_instance_id>3</gpu_instance_id>
        <fb_memory_usage>
          <used>300 MiB</used>
          <free>9000 MiB</free>
        </fb_memory_usage>
      </mig_device>
      <mig_device>
        <uuid>MIG-a1a1a1a1-a1a1-a1a1-a1a1-a1a1a1a1a1a1</uuid>
        <gpu_instance_id>4</gpu_instance_id>
        <fb_memory_usage>
          <used>300 MiB</used>
          <free>9000 MiB</free>
        </fb_memory_usage>
      </mig_device>
      <mig_device>
        <uuid>MIG-a2a2a2a2-a2a2-a2a2-a2a2-a2a2a2a2a2a2</uuid>
        <gpu_instance_id>5</gpu_instance_id>
        <fb_memory_usage>
          <used>300 MiB</used>
          <free>9000 MiB</free>
        </fb_memory_usage>
      </mig_device>
    </mig_devices>
    <uuid>GPU-77777777-7777-7777-7777-777777777777</uuid>
    <vbios_version>92.00.11.00.03</vbios_version>
    <gsp_firmware_version>N/A</gsp_firmware_version>
    <pci_gpu_link_info>
      <max_link_gen>4</max_link_gen>
      <current_link_gen>4</current_link_gen>
      <max_link_width>16x</max_link_width>
      <current_link_width>16x</current_link_width>
    </pci_gpu_link_info>
    <nvlinks>
      <nvlink_0>Active</nvlink_0>
      <nvlink_1>Active</nvlink_1>
      <nvlink_2>Inactive</nvlink_2>
    </nvlinks>
    <clocks_event_reasons>
      <clocks_event_reason_applications_clocks_setting>Not Active</clocks_event_reason_applications_clocks_setting>
      <clocks_event_reason_sw_power_cap>Not Active</clocks_event_reason_sw_power_cap>
      <clocks_event_reason_hw_thermal_slowdown>Not Active</clocks_event_reason_hw_thermal_slowdown>
    </clocks_event_reasons>
    <ecc_errors>
      <volatile>
        <dram_correctable>40</dram_correctable>
        <dram_uncorrectable>1</dram_uncorrectable>
      </volatile>
    </ecc_errors>
    <remapped_rows>N/A</remapped_rows>
    <temperature>
      <gpu_temp>30 C</gpu_temp>
    </temperature>
    <gpu_power_readings>
      <current_power_limit>400.00 W</current_power_limit>
    </gpu_power_readings>
    <clocks>
      <sm_clock>1200 MHz</sm_clock>
      <mem_clock>1500 MHz</mem_clock>
    </clocks>
    <applications_clocks>
      <sm_clock>1200 MHz</sm_clock>
      <mem_clock>1500 MHz</mem_clock>
    </applications_clocks>
    <default_applications_clocks>
      <sm_clock>1200 MHz</sm_clock>
      <mem_clock>1500 MHz</mem_clock>
    </default_applications_clocks>
    <processes></processes>
  </gpu>
</nvidia_smi_log>
