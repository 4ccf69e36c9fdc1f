{{ config(unique_key='i_item_sk') }}

select
    i_item_sk,
    i_item_id,
    i_rec_start_date,
    i_rec_end_date,
    i_item_desc,
    i_current_price,
    i_wholesale_cost,
    i_brand_id,
    i_brand,
    i_class_id,
    i_class,
    i_category_id,
    i_category,
    i_manufact_id,
    i_manufact,
    i_size,
    i_formulation,
    i_color,
    i_units,
    i_container,
    i_manager_id,
    i_product_name
from {{ ref('stg_tpcds__item') }}

union all

select
    -1 as i_item_sk,
    null as i_item_id,
    null as i_rec_start_date,
    null as i_rec_end_date,
    null as i_item_desc,
    null as i_current_price,
    null as i_wholesale_cost,
    null as i_brand_id,
    'Unknown' as i_brand,
    null as i_class_id,
    'Unknown' as i_class,
    null as i_category_id,
    'Unknown' as i_category,
    null as i_manufact_id,
    null as i_manufact,
    null as i_size,
    null as i_formulation,
    null as i_color,
    null as i_units,
    null as i_container,
    null as i_manager_id,
    'Unknown' as i_product_name
