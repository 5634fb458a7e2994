<!-- A workstation's GPU on a new driver: no ECC, no MIG, and an idle display server. -->
<nvidia_smi_log>
  <gpu>
    <persistence_mode>Enabled</persistence_mode>
    <mig_mode>
      <current_mig>N/A</current_mig>
    </mig_mode>
    <uuid>GPU-a0a0a0a0-a0a0-a0a0-a0a0-a0a0a0a0a0a0</uuid>
    <vbios_version>95.02.11.00.07</vbios_version>
    <gsp_firmware_version>595.45.04</gsp_firmware_version>
    <pci_gpu_link_info>
      <max_link_gen>4</max_link_gen>
      <current_link_gen>1</current_link_gen>
      <max_link_width>16x</max_link_width>
      <current_link_width>16x</current_link_width>
    </pci_gpu_link_info>
    <clocks_event_reasons>
      <clocks_event_reason_applications_clocks_setting>Not Active</clocks_event_reason_applications_clocks_setting>
      <clocks_event_reason_sw_power_cap>Not Active</clocks_event_reason_sw_power_cap>
      <clocks_event_reason_hw_thermal_slowdown>Not Active</clocks_event_reason_hw_thermal_slowdown>
    </clocks_event_reasons>
    <clocks_event_reasons_counters>
      <clocks_event_reasons_counters_sw_power_cap>9000000 us</clocks_event_reasons_counters_sw_power_cap>
      <clocks_event_reasons_counters_sw_therm_slowdown>7000000 us</clocks_event_reasons_counters_sw_therm_slowdown>
      <clocks_event_reasons_counters_hw_power_brake>0 us</clocks_event_reasons_counters_hw_power_brake>
    </clocks_event_reasons_counters>
    <fb_memory_usage>
      <used>300 MiB</used>
      <free>15000 MiB</free>
    </fb_memory_usage>
    <ecc_errors>
      <volatile>
        <dram_correctable>N/A</dram_correctable>
        <dram_uncorrectable>N/A</dram_uncorrectable>
      </volatile>
    </ecc_errors>
    <remapped_rows>
      <remapped_row_corr>0</remapped_row_corr>
      <remapped_row_unc>0</remapped_row_unc>
      <remapped_row_pending>No</remapped_row_pending>
      <remapped_row_failure>No</remapped_row_failure>
    </remapped_rows>
    <temperature>
      <gpu_temp>41 C</gpu_temp>
    </temperature>
    <gpu_power_readings>
      <current_power_limit>140.00 W</current_power_limit>
    </gpu_power_readings>
    <clocks>
      <sm_clock>210 MHz</sm_clock>
      <mem_clock>405 MHz</mem_clock>
    </clocks>
    <applications_clocks>
      <sm_clock>Requested functionality has been deprecated</sm_clock>
      <mem_clock>Requested functionality has been deprecated</mem_clock>
    </applications_clocks>
    <processes>
      <process_info>
        <pid>4190001</pid>
        <type>G</type>
        <process_name>/usr/lib/xorg/Xorg</process_name>
      </process_info>
    </processes>
  </gpu>
</nvidia_smi_log>
