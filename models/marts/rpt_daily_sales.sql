{{ config(unique_key='date_sk') }}

-- A distinct count and a maximum cannot be adjusted by a difference, so Firn reads each touched day again.
select
    date_sk,
    sold_date,
    count(*) as sale_count,
    count(distinct ws_order_number) as order_count,
    sum(ws_quantity) as quantity,
    sum(ws_net_paid) as net_paid,
    max(ws_net_paid) as largest_sale
from {{ ref('fct_web_sales') }}
group by date_sk, sold_date
