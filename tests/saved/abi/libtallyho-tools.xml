<abi-corpus version='2.1' architecture='elf-amd-x86_64' soname='libtallyho-tools.so.0'>
  <elf-function-symbols>
    <elf-symbol name='tly_catalog_close' version='TALLYHO_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_catalog_open' version='TALLYHO_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_profile_close' version='TALLYHO_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_profile_event_at' version='TALLYHO_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_profile_function_at' version='TALLYHO_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_profile_note_at' version='TALLYHO_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_profile_open' version='TALLYHO_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_profile_visit_stacks' version='TALLYHO_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
  </elf-function-symbols>
  <abi-instr address-size='64' path='public.c' language='LANG_C11'>
    <type-decl name='char' size-in-bits='8' id='type-id-1'/>
    <array-type-def dimensions='1' type-id='type-id-1' size-in-bits='4064' id='type-id-2'>
      <subrange length='508' type-id='type-id-3' id='type-id-4'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='type-id-1' size-in-bits='4096' id='type-id-5'>
      <subrange length='512' type-id='type-id-3' id='type-id-6'/>
    </array-type-def>
    <type-decl name='int' size-in-bits='32' id='type-id-7'/>
    <class-decl name='tly_error' size-in-bits='8192' is-struct='yes' visibility='default' id='type-id-8'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='code' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='message' type-id='type-id-2' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4096'>
        <var-decl name='hint' type-id='type-id-5' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='tly_catalog' type-id='type-id-9' id='type-id-10'/>
    <typedef-decl name='tly_error' type-id='type-id-8' id='type-id-11'/>
    <type-decl name='unsigned long int' size-in-bits='64' id='type-id-3'/>
    <qualified-type-def type-id='type-id-1' const='yes' id='type-id-12'/>
    <pointer-type-def type-id='type-id-12' size-in-bits='64' id='type-id-13'/>
    <pointer-type-def type-id='type-id-10' size-in-bits='64' id='type-id-14'/>
    <pointer-type-def type-id='type-id-11' size-in-bits='64' id='type-id-15'/>
    <type-decl name='void' id='type-id-16'/>
    <class-decl name='tly_catalog' is-struct='yes' visibility='default' is-declaration-only='yes' id='type-id-9'/>
    <function-decl name='tly_catalog_open' mangled-name='tly_catalog_open' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_catalog_open@@TALLYHO_0.2'>
      <parameter type-id='type-id-13'/>
      <parameter type-id='type-id-13'/>
      <parameter type-id='type-id-15'/>
      <return type-id='type-id-14'/>
    </function-decl>
    <function-decl name='tly_catalog_close' mangled-name='tly_catalog_close' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_catalog_close@@TALLYHO_0.2'>
      <parameter type-id='type-id-14'/>
      <return type-id='type-id-16'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='public_profile.c' language='LANG_C11'>
    <class-decl name='tly_profile_event' size-in-bits='448' is-struct='yes' visibility='default' id='type-id-17'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='name' type-id='type-id-13' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='unit' type-id='type-id-13' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='samples' type-id='type-id-18' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='period' type-id='type-id-18' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='lost' type-id='type-id-18' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='cut' type-id='type-id-18' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='lost_is_lower_bound' type-id='type-id-7' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tly_profile_function' size-in-bits='384' is-struct='yes' visibility='default' id='type-id-19'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='name' type-id='type-id-13' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='object' type-id='type-id-13' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='self_samples' type-id='type-id-18' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='self_period' type-id='type-id-18' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='total_samples' type-id='type-id-18' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='total_period' type-id='type-id-18' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tly_profile_options' size-in-bits='576' is-struct='yes' visibility='default' id='type-id-20'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='type-id-21' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='more_paths' type-id='type-id-22' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='event' type-id='type-id-13' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='threads' type-id='type-id-13' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='function' type-id='type-id-13' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='from_ns' type-id='type-id-18' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='until_ns' type-id='type-id-18' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='root' type-id='type-id-13' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='uses_debuginfod' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='544'>
        <var-decl name='hides_inlined' type-id='type-id-7' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tly_profile_stack' size-in-bits='384' is-struct='yes' visibility='default' id='type-id-23'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='functions' type-id='type-id-24' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='depth' type-id='type-id-21' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='pid' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='tid' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='thread' type-id='type-id-13' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='samples' type-id='type-id-18' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='period' type-id='type-id-18' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='__uint64_t' type-id='type-id-3' id='type-id-25'/>
    <typedef-decl name='size_t' type-id='type-id-3' id='type-id-21'/>
    <typedef-decl name='tly_profile' type-id='type-id-26' id='type-id-27'/>
    <typedef-decl name='tly_profile_event' type-id='type-id-17' id='type-id-28'/>
    <typedef-decl name='tly_profile_function' type-id='type-id-19' id='type-id-29'/>
    <typedef-decl name='tly_profile_options' type-id='type-id-20' id='type-id-30'/>
    <typedef-decl name='tly_profile_stack' type-id='type-id-23' id='type-id-31'/>
    <typedef-decl name='tly_stack_visitor' type-id='type-id-32' id='type-id-33'/>
    <typedef-decl name='uint64_t' type-id='type-id-25' id='type-id-18'/>
    <qualified-type-def type-id='type-id-13' const='yes' id='type-id-34'/>
    <pointer-type-def type-id='type-id-34' size-in-bits='64' id='type-id-22'/>
    <qualified-type-def type-id='type-id-27' const='yes' id='type-id-35'/>
    <pointer-type-def type-id='type-id-35' size-in-bits='64' id='type-id-36'/>
    <qualified-type-def type-id='type-id-28' const='yes' id='type-id-37'/>
    <pointer-type-def type-id='type-id-37' size-in-bits='64' id='type-id-38'/>
    <qualified-type-def type-id='type-id-29' const='yes' id='type-id-39'/>
    <pointer-type-def type-id='type-id-39' size-in-bits='64' id='type-id-40'/>
    <qualified-type-def type-id='type-id-40' const='yes' id='type-id-41'/>
    <pointer-type-def type-id='type-id-41' size-in-bits='64' id='type-id-24'/>
    <qualified-type-def type-id='type-id-30' const='yes' id='type-id-42'/>
    <pointer-type-def type-id='type-id-42' size-in-bits='64' id='type-id-43'/>
    <qualified-type-def type-id='type-id-31' const='yes' id='type-id-44'/>
    <pointer-type-def type-id='type-id-44' size-in-bits='64' id='type-id-45'/>
    <pointer-type-def type-id='type-id-27' size-in-bits='64' id='type-id-46'/>
    <pointer-type-def type-id='type-id-33' size-in-bits='64' id='type-id-47'/>
    <pointer-type-def type-id='type-id-16' size-in-bits='64' id='type-id-48'/>
    <class-decl name='tly_profile' is-struct='yes' visibility='default' is-declaration-only='yes' id='type-id-26'/>
    <function-decl name='tly_profile_open' mangled-name='tly_profile_open' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_profile_open@@TALLYHO_0.1'>
      <parameter type-id='type-id-13'/>
      <parameter type-id='type-id-43'/>
      <parameter type-id='type-id-15'/>
      <return type-id='type-id-46'/>
    </function-decl>
    <function-decl name='tly_profile_close' mangled-name='tly_profile_close' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_profile_close@@TALLYHO_0.1'>
      <parameter type-id='type-id-46'/>
      <return type-id='type-id-16'/>
    </function-decl>
    <function-decl name='tly_profile_event_at' mangled-name='tly_profile_event_at' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_profile_event_at@@TALLYHO_0.1'>
      <parameter type-id='type-id-36'/>
      <parameter type-id='type-id-21'/>
      <return type-id='type-id-38'/>
    </function-decl>
    <function-decl name='tly_profile_function_at' mangled-name='tly_profile_function_at' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_profile_function_at@@TALLYHO_0.1'>
      <parameter type-id='type-id-36'/>
      <parameter type-id='type-id-21'/>
      <parameter type-id='type-id-21'/>
      <return type-id='type-id-40'/>
    </function-decl>
    <function-decl name='tly_profile_note_at' mangled-name='tly_profile_note_at' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_profile_note_at@@TALLYHO_0.1'>
      <parameter type-id='type-id-36'/>
      <parameter type-id='type-id-21'/>
      <return type-id='type-id-13'/>
    </function-decl>
    <function-decl name='tly_profile_visit_stacks' mangled-name='tly_profile_visit_stacks' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_profile_visit_stacks@@TALLYHO_0.1'>
      <parameter type-id='type-id-36'/>
      <parameter type-id='type-id-21'/>
      <parameter type-id='type-id-47'/>
      <parameter type-id='type-id-48'/>
      <return type-id='type-id-7'/>
    </function-decl>
    <function-type size-in-bits='64' id='type-id-32'>
      <parameter type-id='type-id-45'/>
      <parameter type-id='type-id-48'/>
      <return type-id='type-id-7'/>
    </function-type>
  </abi-instr>
</abi-corpus>
